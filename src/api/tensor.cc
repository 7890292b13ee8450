#include "weft/tensor.h"

#include "api/state.h"
#include "base/error.h"

namespace weft {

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

void Tensor::destroy() {
  state_->destroyed = true;
  state_->bytes = {};
  state_->memory = {};
  state_->context->drop(state_->buffer);
  state_->constant.reset();
}

}  // namespace weft
