#include "weft/model.h"

#include "api/state.h"

namespace weft {

Model make_model(std::unique_ptr<const ir::Source> source, std::string_view origin) {
  Model model = Access::make<Model>();
  Access::state(model)->source = std::move(source);
  Access::state(model)->origin = origin;
  if (std::shared_ptr<Budget> budget = WithinBudget::current()) Access::state(model)->budget = std::move(budget);
  return model;
}

const std::vector<Port>& Model::inputs() const { return state_->source->inputs(); }
const std::vector<Port>& Model::outputs() const { return state_->source->outputs(); }

}  // namespace weft
