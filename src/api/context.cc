#include "weft/context.h"

#include <algorithm>
#include <cstdint>

#include "api/state.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/os/process.h"
#include "base/os/processors.h"
#include "base/workers.h"
#include "runtime/backends.h"

namespace weft {
namespace {

size_t checked_length(const OperandDescriptor& descriptor) {
  if (!any_type.contains(descriptor.data_type) || std::ssize(descriptor.shape) > max_rank) {
    fail(ErrorKind::invalid_argument, "{} is not a valid type of rank {} or less", descriptor, max_rank);
  }
  return descriptor.byte_length();
}

int settled_threads(int threads) {
  if (threads < 0 || threads > max_threads) {
    fail(ErrorKind::invalid_argument, "threads is {}, but must be from 1 to {}, or 0 for one on each processor",
         threads, max_threads);
  }
  return threads > 0 ? threads : std::min(os::allowed_processors(), max_threads);
}

void check_length(const OperandDescriptor& descriptor, size_t length) {
  if (length != checked_length(descriptor)) {
    fail(ErrorKind::invalid_argument, "the data has {} bytes, but {} takes {}", length, descriptor,
         descriptor.byte_length());
  }
}

Tensor::State& own_tensor(const Context::State& context, const Tensor& tensor) {
  check_live(context);
  Tensor::State& state = *Access::state(tensor);
  if (state.context.get() != &context) fail(ErrorKind::invalid_argument, "the tensor belongs to another context");
  if (state.destroyed) fail(ErrorKind::invalid_argument, "the tensor was destroyed");
  return state;
}

}  // namespace

void check_live(const Context::State& context) {
  if (context.destroyed) fail(ErrorKind::invalid_state, "the context was destroyed");
  if (context.is_left_behind()) {
    fail(ErrorKind::invalid_state, "backend {} does not survive a fork; load the model in a process that was spawned",
         quote(context.options.backend));
  }
}

void check_memory(const OperandDescriptor& descriptor, std::span<const std::byte> bytes) {
  check_length(descriptor, bytes.size());
  if (reinterpret_cast<uintptr_t>(bytes.data()) % element_size(descriptor.data_type) != 0) {
    fail(ErrorKind::invalid_argument, "the data is not aligned for {}", descriptor.data_type);
  }
}

ThreadPool::ThreadPool(int threads, Host host)
    : state_(std::make_shared<State>(settled_threads(threads), std::move(host))) {}

int ThreadPool::threads() const {
  if (!state_) refuse_empty_handle("thread pool");
  return state_->threads();
}

Context::Context(const ContextOptions& options) : Context(options, ThreadPool()) {}

Context::Context(const ContextOptions& options, const ThreadPool& pool) : state_(std::make_shared<State>()) {
  if (pool && options.threads != 0 && options.threads != pool.threads())
    fail(ErrorKind::invalid_argument, "threads is {}, but the thread pool has {}", options.threads, pool.threads());
  state_->options = options;
  state_->options.threads = pool ? pool.threads() : settled_threads(options.threads);
  state_->backend = runtime::make_backend(state_->options, pool);
  state_->device = state_->backend->device();
  if (!runtime::survives_fork(state_->options, device())) state_->process = os::process_id();
}

const std::string& Context::backend() const { return state_->options.backend; }
const std::string& Context::device() const { return state_->device; }
int Context::threads() const { return state_->options.threads; }

Tensor Context::create_tensor(const OperandDescriptor& descriptor, TensorUsage usage) const {
  check_live(*state_);
  const size_t length = checked_length(descriptor);
  std::unique_ptr<Buffer> buffer = state_->backend->allocate(length);
  Memory memory(buffer ? 0 : length);
  std::byte* const on_device = buffer ? buffer->device_pointer() : nullptr;
  const std::span<std::byte> bytes = on_device != nullptr ? std::span(on_device, length) : memory.bytes();
  return Access::make<Tensor>(state_, descriptor, usage, bytes, std::move(memory), std::move(buffer));
}

Tensor Context::create_constant_tensor(const OperandDescriptor& descriptor, std::span<const std::byte> bytes) const {
  check_live(*state_);
  check_length(descriptor, bytes.size());
  Tensor tensor = Access::make<Tensor>(state_, descriptor);
  Access::state(tensor)->constant = Constant::copy_of(descriptor, bytes);
  Access::state(tensor)->is_constant = true;
  return tensor;
}

Tensor Context::wrap_tensor(const OperandDescriptor& descriptor, std::span<std::byte> bytes) const {
  check_live(*state_);
  check_memory(descriptor, bytes);
  return Access::make<Tensor>(state_, descriptor, TensorUsage{true, true}, bytes);
}

Tensor Context::wrap_device_tensor(const OperandDescriptor& descriptor, void* device_pointer) const {
  check_live(*state_);
  const std::span bytes(static_cast<std::byte*>(device_pointer), checked_length(descriptor));
  check_memory(descriptor, bytes);
  std::unique_ptr<Buffer> buffer = state_->backend->borrow(device_pointer, bytes.size());
  if (!buffer) fail(ErrorKind::invalid_argument, "backend {} cannot take a CUDA device's memory", quote(backend()));
  return Access::make<Tensor>(state_, descriptor, TensorUsage{true, true}, bytes, Memory(), std::move(buffer));
}

void Context::write_tensor(const Tensor& tensor, std::span<const std::byte> bytes) const {
  const Tensor::State& state = own_tensor(*state_, tensor);
  if (!tensor.writable())
    fail(ErrorKind::invalid_argument, "the tensor is not writable; create it with .writable = true");
  check_length(state.descriptor, bytes.size());
  if (state.buffer) return state.buffer->write(bytes);
  // With g++ 12, ranges::copy would move one byte at a time.
  std::copy_n(bytes.data(), bytes.size(), state.bytes.data());
}

void Context::read_tensor(const Tensor& tensor, std::span<std::byte> bytes) const {
  const Tensor::State& state = own_tensor(*state_, tensor);
  check_length(state.descriptor, bytes.size());
  if (state.buffer && tensor.readable()) return state.buffer->read(bytes);
  std::copy_n(tensor.bytes().data(), bytes.size(), bytes.data());
}

Graph Context::compile(const Model& model) const {
  check_live(*state_);
  const auto make = [&] { return std::make_unique<runtime::Executable>(Access::state(model), state_->backend); };
  return Access::make<Graph>(state_, model.inputs(), model.outputs(), Access::state(model)->with_origin(make));
}

void Context::destroy() {
  state_->destroyed = true;
  state_->drop(state_->backend);
}

}  // namespace weft
