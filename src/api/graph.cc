#include "weft/graph.h"

#include "api/state.h"
#include "base/error.h"

namespace weft {

const std::vector<Port>& Graph::inputs() const { return state_->inputs; }
const std::vector<Port>& Graph::outputs() const { return state_->outputs; }
void Graph::destroy() { state_->context->drop(state_->executable); }

std::vector<std::string> Graph::nodes_on_cpu() const {
  if (!state_->executable) fail(ErrorKind::invalid_state, "the graph was destroyed");
  return state_->executable->traces().nodes_on_cpu();
}

}  // namespace weft
