#include "weft/stream.h"

#include "api/state.h"
#include "base/error.h"

namespace weft {
namespace {

Graph make_stream(const Graph& graph, const StreamOptions& options) {
  const runtime::Executable& executable = executable_of(graph);
  const runtime::TraceCache& traces = executable.traces();
  if (traces.carrying() != runtime::Carrying())
    fail(ErrorKind::invalid_argument, "the graph is a stream already; make each stream from the compiled model");
  return traces.model().with_origin([&] {
    const runtime::Carrying carrying = runtime::choose_carrying(traces.source(), options);
    std::vector<Port> inputs;
    for (const size_t position : carrying.given_inputs(traces.source())) inputs.push_back(graph.inputs()[position]);
    std::vector<Port> outputs;
    for (const size_t position : carrying.given_outputs(traces.source())) {
      Port& port = outputs.emplace_back(graph.outputs()[position]);
      if (port.shape && std::ranges::count(carrying.last_only, position) > 0) (*port.shape)[1] = 1;
    }
    return Access::make<Graph>(Access::state(graph)->context, std::move(inputs), std::move(outputs),
                               std::make_unique<runtime::Executable>(executable, carrying));
  });
}

void use_state(const Stream& stream, FunctionRef<void(runtime::State&)> use) {
  executable_of(stream).borrow()->use_state(use);
}

}  // namespace

Stream::Stream(const Graph& graph, const StreamOptions& options) : Graph(make_stream(graph, options)) {}

int64_t Stream::length() const {
  int64_t length = 0;
  use_state(*this, [&](runtime::State& state) { length = state.length(); });
  return length;
}

void Stream::reset() {
  use_state(*this, [](runtime::State& state) { state.reset(); });
}

void Stream::truncate(int64_t length) {
  use_state(*this, [&](runtime::State& state) { state.truncate(length); });
}

void Stream::reorder(std::span<const int64_t> indices) {
  use_state(*this, [&](runtime::State& state) { state.reorder(indices); });
}

Tensor Stream::state(std::string_view input) const {
  HostTensor value;
  use_state(*this, [&](runtime::State& state) { value = state.get(input); });
  const size_t length = value.descriptor().byte_length();
  Memory memory(length);
  std::copy_n(value.data(), length, memory.data());
  return Access::make<Tensor>(Access::state(*this)->context, value.descriptor(), TensorUsage{true, true},
                              memory.bytes(), std::move(memory));
}

void Stream::set_state(std::string_view input, const Tensor& value) {
  const TensorView view{&value.descriptor(), value.bytes().data()};
  use_state(*this, [&](runtime::State& state) { state.set(input, view); });
}

}  // namespace weft
