#include "runtime/trace_cache.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "passes/sensitivity.h"

namespace weft::runtime {
namespace {

// Nothing if a size is dynamic.
std::optional<std::vector<OperandDescriptor>> fixed_inputs(const ir::Source& source, const Carrying& carrying) {
  std::vector<OperandDescriptor> inputs;
  for (const Port& port : source.inputs()) {
    if (!port.shape) return std::nullopt;
    inputs.push_back({port.data_type});
    for (const Dimension& dimension : *port.shape) {
      if (!dimension.size) return std::nullopt;
      inputs.back().shape.push_back(*dimension.size);
    }
  }
  for (const Carry& carry : carrying.carries) inputs[carry.input].data_type = carry.stored;
  for (const Constant& variable : source.variables()) inputs.push_back(variable.descriptor());
  return inputs;
}

// The failed check is a guard on `size == expected`, or on a conjunction that has that in it.
void note_expected_sizes(ir::Tape& tape, const ir::Graph& graph, const Carrying& carrying,
                         std::vector<ExpectedSize>& found) {
  std::vector<ir::Dim> pending = tape.guarded();
  while (!pending.empty()) {
    const ir::Dim fact = pending.back();
    pending.pop_back();
    if (fact.example() != 0 || !ir::Tape::slot(fact)) continue;
    const auto [op, from] = ir::Tape::formula(fact);
    if (op == ir::TapeOp::multiply) pending.insert(pending.end(), {from[0], from[1]});
    for (const Carry& carry : op == ir::TapeOp::equal ? carrying.carries : std::vector<Carry>()) {
      const ir::Shape& shape = graph.inputs()[carry.input].shape();
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        for (const int side : {0, 1}) {
          if (!shape[axis].is_static() && same(shape[axis], from[side]))
            found.push_back({carry.input, axis, from[1 - side].example()});
        }
      }
    }
  }
}

}  // namespace

TraceCache::TraceCache(const ir::Source& source, std::shared_ptr<LoadedModel> model, std::shared_ptr<Backend> backend,
                       Carrying carrying)
    : source_(source), model_(std::move(model)), backend_(std::move(backend)), carrying_(std::move(carrying)) {
  const std::optional<std::vector<OperandDescriptor>> descriptors = fixed_inputs(source, carrying_);
  if (!descriptors) return;
  std::vector<TensorView> inputs;
  for (const OperandDescriptor& descriptor : *descriptors) inputs.push_back({&descriptor});
  try {
    traces_.push_back(compile({inputs}, {}));
    ++compiled_;
  } catch (const NeedsData&) {
    return;  // It needs data, and so is compiled in the first run.
  }
}

bool TraceCache::is_dynamic(size_t position, size_t axis) const {
  if (position >= source_.inputs().size()) return false;
  const Port& port = source_.inputs()[position];
  return !port.shape || !(*port.shape)[axis].size;
}

std::shared_ptr<const Trace> TraceCache::find(Example example, const std::shared_ptr<const Trace>& latest,
                                              std::span<const std::shared_ptr<const Trace>> refused, Replay& replay) {
  replay.parameters.clear();
  for (size_t position = 0; position < example.inputs.size(); ++position) {
    const std::vector<int64_t>& shape = example.inputs[position].descriptor->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_dynamic(position, axis)) replay.parameters.push_back(shape[axis]);
    }
  }
  replay.parameters.insert(replay.parameters.end(), example.lengths.begin(), example.lengths.end());
  const auto fits = [&](const std::shared_ptr<const Trace>& trace) {
    const auto rank = [](TensorView input) { return input.descriptor->shape.size(); };
    return std::ranges::count(refused, trace) == 0 &&
           std::ranges::equal(trace->input_ranks, example.inputs, {}, {}, rank) &&
           trace->tape.replay(replay.parameters, replay.sizes);
  };
  if (latest && fits(latest)) return latest;

  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find_if(traces_, fits); found != traces_.end()) {
    std::rotate(traces_.begin(), found, found + 1);
  } else {
    traces_.insert(traces_.begin(), compile(example, replay.parameters));
    ++compiled_;
    if (traces_.size() > capacity) traces_.pop_back();
    ensure(fits(traces_.front()), "a trace is valid at the sizes that it was made with");
  }
  return traces_.front();
}

TraceCache& TraceCache::of_body(const ir::Source& body) {
  const std::scoped_lock lock(bodies_mutex_);
  std::unique_ptr<TraceCache>& traces = bodies_[&body];
  if (!traces) traces = std::make_unique<TraceCache>(body, model_, backend_);
  return *traces;
}

std::shared_ptr<TraceCache> TraceCache::of_streams(const Carrying& carrying) {
  const std::scoped_lock lock(streams_mutex_);
  const auto found = std::ranges::find(streams_, carrying, &TraceCache::carrying_);
  if (found != streams_.end()) return *found;
  return streams_.emplace_back(std::make_shared<TraceCache>(source_, model_, backend_, carrying));
}

TraceCache::Statistics TraceCache::statistics() const {
  const std::scoped_lock lock(mutex_);
  return {compiled_, model_->constants.misses()};
}

std::vector<std::string> TraceCache::nodes_on_cpu() const {
  std::set<std::string> nodes;
  const auto add = [&](const std::vector<std::string>& more) { nodes.insert(more.begin(), more.end()); };
  const std::scoped_lock lock(mutex_, bodies_mutex_);
  for (const auto& trace : traces_) {
    for (const Stage& stage : trace->stages) {
      if (stage.program) add(stage.program->nodes_on_cpu());
    }
  }
  for (const auto& [body, traces] : bodies_) {
    if (traces) add(traces->nodes_on_cpu());
  }
  return {nodes.begin(), nodes.end()};
}

std::shared_ptr<const Trace> TraceCache::compile(Example example, std::span<const int64_t> parameters) const {
  const WithinBudget scope(budget());
  const auto trace = std::make_shared<Trace>(model_->constants);
  auto graph = std::make_unique<ir::Graph>();
  for (size_t position = 0; position < example.inputs.size(); ++position) {
    const OperandDescriptor& input = *example.inputs[position].descriptor;
    ir::Shape shape;
    for (const int64_t size : input.shape) {
      shape.push_back(is_dynamic(position, shape.size()) ? dynamic_size(trace->tape, size, *backend_) : size);
    }
    trace->input_ranks.push_back(shape.size());
    graph->set_label(position < source_.inputs().size() ? source_.inputs()[position].name : "");
    graph->add_input({input.data_type, std::move(shape)});
  }
  graph->set_label("");
  ir::Shape lengths;
  for (const int64_t length : example.lengths) lengths.push_back(dynamic_size(trace->tape, length, *backend_));
  std::vector<ir::Value> questions;
  try {
    EagerEvaluation eager(example, parameters, trace->tape, *backend_, trace->constants);
    graph->set_oracle(&eager);
    trace->updates = trace_with_updates(source_, carrying_, lengths, *graph);
    graph->set_oracle(nullptr);
    for (const int id : eager.questions()) questions.emplace_back(graph->node(id));
  } catch (const Error&) {
    if (example.expected != nullptr) note_expected_sizes(trace->tape, *graph, carrying_, *example.expected);
    throw;
  }
  if (&source_ != model_->source.get()) passes::mark_outputs_as_inner(*graph);
  trace->stages = compile_stages(std::move(graph), questions, *backend_, trace->constants);
  trace->tape.freeze();
  return trace;
}

}  // namespace weft::runtime
