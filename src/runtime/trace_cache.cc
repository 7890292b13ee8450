#include "runtime/trace_cache.h"

#include <algorithm>

#include "base/error.h"
#include "ir/packing.h"

namespace weft::runtime {
namespace {

bool is_free(const Port& port, size_t axis) { return !port.shape || !(*port.shape)[axis].size; }

}  // namespace

TraceCache::TraceCache(std::shared_ptr<LoadedModel> model, std::shared_ptr<Backend> backend)
    : model_(std::move(model)), backend_(std::move(backend)) {
  std::vector<OperandDescriptor> inputs;
  for (const Port& port : source().inputs()) {
    if (!port.shape) return;
    inputs.push_back({port.data_type});
    for (const Dimension& dimension : *port.shape) {
      if (!dimension.size) return;
      inputs.back().shape.push_back(*dimension.size);
    }
  }
  traces_.push_back(compile(inputs));
  ++compiled_;
}

std::shared_ptr<const Trace> TraceCache::find(std::span<const OperandDescriptor> inputs, ir::Sizes& sizes,
                                              std::vector<int64_t>& parameters) {
  parameters.clear();
  for (size_t position = 0; position < inputs.size(); ++position) {
    for (size_t axis = 0; axis < inputs[position].shape.size(); ++axis) {
      if (is_free(source().inputs()[position], axis)) parameters.push_back(inputs[position].shape[axis]);
    }
  }
  const auto fits = [&](const std::shared_ptr<const Trace>& trace) {
    const auto rank = [](const OperandDescriptor& input) { return input.shape.size(); };
    return std::ranges::equal(trace->input_ranks, inputs, {}, {}, rank) && trace->tape.replay(parameters, sizes);
  };

  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find_if(traces_, fits); found != traces_.end()) {
    std::rotate(traces_.begin(), found, found + 1);
  } else {
    traces_.insert(traces_.begin(), compile(inputs));
    ++compiled_;
    if (traces_.size() > capacity) traces_.pop_back();
    ensure(fits(traces_.front()), "a trace is valid at the sizes that it was made with");
  }
  return traces_.front();
}

TraceCache::Statistics TraceCache::statistics() const {
  const std::scoped_lock lock(mutex_);
  return {compiled_, model_->constants.misses()};
}

std::shared_ptr<const Trace> TraceCache::compile(std::span<const OperandDescriptor> inputs) const {
  const auto trace = std::make_shared<Trace>(model_->constants);
  auto graph = std::make_unique<ir::Graph>();
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = source().inputs()[position];
    ir::Shape shape;
    for (const int64_t size : inputs[position].shape) {
      shape.push_back(is_free(port, shape.size()) ? trace->tape.parameter(size) : size);
    }
    trace->input_ranks.push_back(shape.size());
    graph->set_label(port.name);
    graph->add_input({port.data_type, std::move(shape)});
  }
  graph->set_label("");
  graph->set_outputs(source().trace(*graph));
  for (const ir::Value output : graph->outputs()) trace->outputs.push_back(output.tensor_type());
  ir::pack_edges(*graph);
  trace->program = backend_->compile(std::move(graph), trace->constants);
  trace->tape.freeze();
  return trace;
}

}  // namespace weft::runtime
