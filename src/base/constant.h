// Immutable tensor data: a model's weights, or a value computed from them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/file.h"
#include "base/memory.h"
#include "base/scalar.h"
#include "weft/descriptor.h"

namespace weft {

// Copies share the data. It is dense and row-major; if it lies in a file, it may not be aligned.
class Constant {
 public:
  // Each throws if the data's length is not the descriptor's.
  Constant(OperandDescriptor descriptor, Memory memory);
  Constant(OperandDescriptor descriptor, std::shared_ptr<const FileSnapshot> file, std::span<const std::byte> part);
  static Constant copy_of(OperandDescriptor descriptor, std::span<const std::byte> bytes);

  const OperandDescriptor& descriptor() const { return state_->descriptor; }
  std::span<const std::byte> bytes() const { return state_->bytes; }
  // Not for 4-bit types, which are packed.
  Scalar element(int64_t index) const { return Scalar::load(descriptor().data_type, bytes().data(), index); }

  // Shared by copies, and by no other constant that the process ever makes.
  uint64_t id() const { return state_->id; }

  // The same data as another type or shape of the same byte length.
  Constant reinterpreted(OperandDescriptor descriptor) const;

  bool is_in_file() const { return state_->file != nullptr; }
  // Says that the data is unlikely to be read again, so that a file's pages need not stay in memory.
  void evict() const;

 private:
  struct State {
    OperandDescriptor descriptor;
    std::span<const std::byte> bytes;
    std::shared_ptr<const Memory> memory;
    std::shared_ptr<const FileSnapshot> file;
    uint64_t id = 0;
  };
  explicit Constant(State state);

  std::shared_ptr<const State> state_;
};

}  // namespace weft
