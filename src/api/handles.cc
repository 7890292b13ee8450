// The methods of Model, Graph and Tensor, which only look at their state.
#include "api/state.h"
#include "base/error.h"
#include "formats/safetensors.h"
#include "weft/graph.h"
#include "weft/model.h"
#include "weft/safetensors.h"
#include "weft/tensor.h"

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

const std::vector<Port>& Graph::inputs() const { return state_->inputs; }
const std::vector<Port>& Graph::outputs() const { return state_->outputs; }
void Graph::destroy() { state_->context->drop(state_->executable); }

std::vector<std::string> Graph::nodes_on_cpu() const {
  if (!state_->executable) fail(ErrorKind::invalid_state, "the graph was destroyed");
  return state_->executable->traces().nodes_on_cpu();
}

const OperandDescriptor& Tensor::descriptor() const { return state_->descriptor; }
bool Tensor::readable() const { return state_->usage.readable; }
bool Tensor::writable() const { return state_->usage.writable; }
bool Tensor::constant() const { return state_->is_constant; }

std::span<const std::byte> Tensor::bytes() const {
  if (state_->destroyed || state_->context->destroyed) fail(ErrorKind::invalid_argument, "the tensor was destroyed");
  check_live(*state_->context);
  if (!readable()) fail(ErrorKind::invalid_argument, "the tensor is not readable; create it with .readable = true");
  return state_->buffer ? state_->buffer->on_host() : state_->bytes;
}

void* Tensor::device_pointer() const {
  if (state_->destroyed || state_->context->destroyed) fail(ErrorKind::invalid_argument, "the tensor was destroyed");
  if (!state_->buffer || state_->context->options.backend != "cuda")
    fail(ErrorKind::invalid_argument, "the tensor is not on a CUDA device");
  if (!readable() || !writable()) fail(ErrorKind::invalid_argument, "only a readable, writable tensor can be shared");
  state_->buffer->mark_shared();
  return state_->bytes.data();
}

void Tensor::destroy() {
  state_->destroyed = true;
  state_->bytes = {};
  state_->memory = {};
  state_->context->drop(state_->buffer);
  state_->constant.reset();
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
