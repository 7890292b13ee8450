#include "base/constant.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"

namespace weft {

Constant::Constant(State state) {
  if (state.bytes.size() != state.descriptor.byte_length()) {
    fail(ErrorKind::invalid_argument, "the data has {} bytes, but {} takes {}", state.bytes.size(), state.descriptor,
         state.descriptor.byte_length());
  }
  static std::atomic<uint64_t> count;
  state.id = ++count;
  state_ = std::make_shared<const State>(std::move(state));
}

Constant::Constant(OperandDescriptor descriptor, Memory memory)
    : Constant(State{std::move(descriptor), memory.bytes(), std::make_shared<Memory>(std::move(memory)), nullptr}) {}

Constant::Constant(OperandDescriptor descriptor, std::shared_ptr<const FileSnapshot> file,
                   std::span<const std::byte> part)
    : Constant(State{std::move(descriptor), part, nullptr, std::move(file)}) {}

Constant::Constant(OperandDescriptor descriptor, std::shared_ptr<const Memory> memory, std::span<const std::byte> part)
    : Constant(State{std::move(descriptor), part, std::move(memory), nullptr}) {}

Constant Constant::copy_of(OperandDescriptor descriptor, std::span<const std::byte> bytes) {
  Memory memory(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), memory.data());
  return {std::move(descriptor), std::move(memory)};
}

Constant Constant::generate(OperandDescriptor descriptor, FunctionRef<Scalar(int64_t)> element_at) {
  Memory memory(descriptor.byte_length());
  for (int64_t index = 0, count = descriptor.element_count(); index < count; ++index)
    element_at(index).cast(descriptor.data_type).store(memory.data(), index);
  return {std::move(descriptor), std::move(memory)};
}

Constant Constant::scalar(Scalar number) {
  Memory memory(element_size(number.type()));
  number.store(memory.data());
  return {{number.type()}, std::move(memory)};
}

Constant Constant::reinterpreted(OperandDescriptor descriptor) const {
  return Constant(State{std::move(descriptor), state_->bytes, state_->memory, state_->file});
}

void Constant::evict() const {
  if (state_->file) state_->file->evict(state_->bytes);
}

size_t ConstantCache::misses() const {
  const std::scoped_lock lock(mutex_);
  return misses_;
}

std::shared_ptr<const void> ConstantCache::find_or_make(const std::string& key,
                                                        FunctionRef<std::shared_ptr<const void>()> make) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 64;
  }
  std::weak_ptr<const void>& entry = entries_[key];
  std::shared_ptr<const void> value = entry.lock();
  if (!value) {
    entry = value = make();
    ++misses_;
  }
  return value;
}

}  // namespace weft
