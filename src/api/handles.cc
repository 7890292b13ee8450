// The methods of Model, Graph and Tensor that need no other part of the API.
#include "api/state.h"
#include "base/error.h"
#include "base/vectors.h"
#include "formats/onnx/reader.h"
#include "formats/safetensors.h"
#include "weft/graph.h"
#include "weft/model.h"
#include "weft/safetensors.h"
#include "weft/tensor.h"

namespace weft {
namespace {

// Those that have not been destroyed.
std::vector<Graph> selections_of(const Graph& graph) {
  Graph::State& state = *Access::state(graph);
  const std::scoped_lock lock(state.mutex);
  std::vector<Graph> all;
  for (const auto& [selection, selected] : state.selections) {
    if (Access::state(selected)->executable) all.push_back(selected);
  }
  return all;
}

}  // namespace

void refuse_empty_handle(std::string_view noun) { fail(ErrorKind::invalid_state, "the {}'s handle is empty", noun); }

runtime::Executable& executable_of(const Graph& graph) {
  const Graph::State& state = *Access::state(graph);
  check_live(*state.context);
  if (!state.executable) fail(ErrorKind::invalid_state, "the graph was destroyed");
  return *state.executable;
}

Model make_model(std::unique_ptr<const ir::Source> source, std::string_view origin) {
  Model model = Access::make<Model>();
  Access::state(model)->source = std::move(source);
  Access::state(model)->origin = origin;
  if (std::shared_ptr<Budget> budget = WithinBudget::current()) Access::state(model)->budget = std::move(budget);
  return model;
}

const std::vector<Port>& Model::inputs() const { return Access::state(*this)->source->inputs(); }
const std::vector<Port>& Model::outputs() const { return Access::state(*this)->source->outputs(); }
const std::vector<Port>& Model::optional_inputs() const {
  return onnx::optional_inputs_of(*Access::state(*this)->source);
}
std::map<std::string, Quantization> Model::quantization() const { return Access::state(*this)->source->quantization(); }
Metadata Model::metadata() const { return onnx::metadata_of(*Access::state(*this)->source); }

const std::vector<Port>& Graph::inputs() const { return Access::state(*this)->inputs; }
const std::vector<Port>& Graph::outputs() const { return Access::state(*this)->outputs; }

void Graph::destroy() {
  State& state = *Access::state(*this);
  for (Graph& selection : selections_of(*this)) selection.destroy();
  state.context->drop(state.executable);
}

void Graph::start_profiling() const {
  executable_of(*this).start_profiling();
  for (const Graph& selection : selections_of(*this)) selection.start_profiling();
}

std::vector<StepTime> Graph::stop_profiling() const {
  std::vector<StepTime> times;
  for (StepProfile& step : executable_of(*this).stop_profiling())
    times.push_back(
        {std::move(step.kernel), std::move(step.label), std::move(step.within), step.seconds, step.operations});
  for (const Graph& selection : selections_of(*this)) times = joined(std::move(times), selection.stop_profiling());
  return times;
}

void Graph::trim() const {
  executable_of(*this).trim();
  for (const Graph& selection : selections_of(*this)) selection.trim();
}

std::vector<std::string> Graph::nodes_on_cpu() const {
  if (!Access::state(*this)->executable) fail(ErrorKind::invalid_state, "the graph was destroyed");
  return Access::state(*this)->executable->traces().nodes_on_cpu();
}

const OperandDescriptor& Tensor::descriptor() const { return Access::state(*this)->descriptor; }
bool Tensor::readable() const { return Access::state(*this)->usage.readable; }
bool Tensor::writable() const { return Access::state(*this)->usage.writable; }
bool Tensor::constant() const { return Access::state(*this)->is_constant; }

std::span<const std::byte> Tensor::bytes() const {
  const State& state = *Access::state(*this);
  if (state.destroyed || state.context->destroyed) fail(ErrorKind::invalid_argument, "the tensor was destroyed");
  check_live(*state.context);
  if (!readable()) fail(ErrorKind::invalid_argument, "the tensor is not readable; create it with .readable = true");
  return state.buffer ? state.buffer->on_host() : state.bytes;
}

void* Tensor::device_pointer() const {
  const State& state = *Access::state(*this);
  if (state.destroyed || state.context->destroyed) fail(ErrorKind::invalid_argument, "the tensor was destroyed");
  if (!state.buffer || state.context->options.backend != "cuda")
    fail(ErrorKind::invalid_argument, "the tensor is not on a CUDA device");
  if (!readable() || !writable()) fail(ErrorKind::invalid_argument, "only a readable, writable tensor can be shared");
  state.buffer->mark_shared();
  return state.bytes.data();
}

void Tensor::destroy() {
  State& state = *Access::state(*this);
  state.destroyed = true;
  state.bytes = {};
  state.memory = {};
  state.context->drop(state.buffer);
  state.constant.reset();
}

std::map<std::string, Tensor> load_safetensors(const Context& context, const std::filesystem::path& path) {
  if (Access::state(context)->destroyed) fail(ErrorKind::invalid_state, "the context was destroyed");
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, constant] : safetensors::read(path)) {
    const Tensor tensor = Access::make<Tensor>(Access::state(context), constant.descriptor());
    Access::state(tensor)->constant = constant;
    Access::state(tensor)->is_constant = true;
    tensors.emplace(name, tensor);
  }
  return tensors;
}

}  // namespace weft
