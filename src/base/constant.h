// Immutable tensor data: a model's weights, and the cache of what is computed from them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "base/function_ref.h"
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
  Constant(OperandDescriptor descriptor, std::shared_ptr<const Memory> memory, std::span<const std::byte> part);
  static Constant copy_of(OperandDescriptor descriptor, std::span<const std::byte> bytes);
  // Element i is element_at(i), cast to the descriptor's type. Not for 4-bit types.
  static Constant generate(OperandDescriptor descriptor, FunctionRef<Scalar(int64_t)> element_at);
  static Constant scalar(Scalar number);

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

// What is computed from a model's constants (folded values, packed weights), shared by all its traces.
// An entry lives for as long as some lease holds it.
class ConstantCache {
 public:
  // One trace's hold on the entries that it uses. It must not outlive the cache.
  class Lease {
   public:
    explicit Lease(ConstantCache& cache) : cache_(&cache) {}

    // `key` must name the constants and everything that `make` does to them, and so implies the type.
    template <class Make>
    const auto& get(const std::string& key, const Make& make) {
      using T = decltype(make());
      held_.push_back(cache_->find_or_make(key, [&] { return std::make_shared<const T>(make()); }));
      return *static_cast<const T*>(held_.back().get());
    }

   private:
    ConstantCache* cache_;
    std::vector<std::shared_ptr<const void>> held_;
  };

  // How many entries have been computed so far.
  size_t misses() const;

 private:
  std::shared_ptr<const void> find_or_make(const std::string& key, FunctionRef<std::shared_ptr<const void>()> make);

  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const void>> entries_;
  size_t misses_ = 0;
  size_t next_sweep_ = 0;
};

}  // namespace weft
