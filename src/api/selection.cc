// Graph::select.
#include <algorithm>

#include "api/state.h"
#include "base/error.h"
#include "formats/onnx/reader.h"

namespace weft {
namespace {

constexpr size_t kept_selections = 16;

std::vector<size_t> positions_of(std::string_view noun, const std::vector<Port>& ports,
                                 const std::vector<std::string>& names) {
  std::vector<size_t> positions;
  for (const std::string& name : names) {
    const size_t position = std::ranges::find(ports, name, &Port::name) - ports.begin();
    if (std::ranges::count(positions, position) > 0)
      fail(ErrorKind::invalid_argument, "{} {} is given twice", noun, quote(name));
    positions.push_back(position);
    if (position < ports.size()) continue;
    std::vector<std::string> known;
    for (const Port& port : ports) known.push_back(quote(port.name));
    fail(ErrorKind::invalid_argument, "the model has no {} {}; it has {}", noun, quote(name),
         known.empty() ? "none" : join(known, ", "));
  }
  return positions;
}

// What the others alone depend on is dropped before it is compiled.
class SomeOutputs final : public ir::Source {
 public:
  SomeOutputs(std::shared_ptr<const ir::Source> whole, std::vector<size_t> positions)
      : whole_(std::move(whole)), positions_(std::move(positions)) {
    for (const size_t position : positions_) outputs_.push_back(whole_->outputs()[position]);
  }

  const std::vector<Port>& inputs() const override { return whole_->inputs(); }
  const std::vector<Port>& outputs() const override { return outputs_; }

  std::vector<ir::Value> trace(ir::Graph& graph, ir::Operands given) const override {
    const std::vector<ir::Value> all = whole_->trace(graph, given);
    std::vector<ir::Value> some;
    for (const size_t position : positions_) some.push_back(all[position]);
    return some;
  }

 private:
  std::shared_ptr<const ir::Source> whole_;
  std::vector<size_t> positions_;
  std::vector<Port> outputs_;
};

Graph make_selection(const Graph::State& whole, const Selection& selection) {
  const std::shared_ptr<runtime::LoadedModel>& model = whole.executable->traces().shared_model();
  const ir::Source& source = *model->source;
  if (whole.executable->has_state())
    fail(ErrorKind::unsupported, "a graph that has state cannot be selected from; select before making a stream");
  const std::vector<size_t> fed =
      positions_of("optional input", onnx::optional_inputs_of(source), selection.optional_inputs);
  std::vector<std::string> names = selection.outputs;
  if (names.empty()) std::ranges::transform(source.outputs(), std::back_inserter(names), &Port::name);
  const std::vector<size_t> outputs = positions_of("output", source.outputs(), names);

  std::unique_ptr<const ir::Source> part = WEFT_WITH_ONNX ? onnx::select(source, fed, outputs) : nullptr;
  if (!part) part = std::make_unique<SomeOutputs>(std::shared_ptr<const ir::Source>(model, &source), outputs);
  const auto selected =
      std::make_shared<runtime::LoadedModel>(std::move(part), model->budget, model->constants, model->origin);
  const auto compile = [&] { return std::make_unique<runtime::Executable>(selected, whole.context->backend); };
  std::unique_ptr<runtime::Executable> executable = selected->with_origin(compile);
  executable->draw_with(*whole.executable);
  return Access::make<Graph>(whole.context, selected->source->inputs(), selected->source->outputs(),
                             std::move(executable));
}

}  // namespace

Graph Graph::select(const Selection& selection) const {
  const runtime::Executable& whole = executable_of(*this);
  if (selection.optional_inputs.empty() &&
      (selection.outputs.empty() || std::ranges::equal(selection.outputs, outputs(), {}, {}, &Port::name))) {
    return *this;
  }
  const std::scoped_lock lock(state_->mutex);
  auto& kept = state_->selections;
  const auto found = std::ranges::find(kept, selection, &std::pair<Selection, Graph>::first);
  if (found != kept.end() && Access::state(found->second)->executable) return found->second;
  if (found != kept.end()) kept.erase(found);  // The caller has destroyed it.
  Graph graph = make_selection(*state_, selection);
  if (whole.is_profiling()) graph.start_profiling();
  // One that is dropped would take its profile with it.
  if (kept.size() >= kept_selections && !whole.is_profiling())
    kept.erase(kept.begin(), kept.end() - (kept_selections - 1));
  return kept.emplace_back(selection, std::move(graph)).second;
}

}  // namespace weft
