// Owned, aligned memory.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace weft {

class Budget;

// Filled with zeros and aligned to a cache line. A large block is mapped, so its pages cost nothing until they are
// touched, and asks for huge pages. It counts against the budget that was in force when it was made.
class Memory {
 public:
  static constexpr size_t alignment = 64;
  static constexpr size_t huge_page = size_t{2} << 20;

  Memory() = default;
  explicit Memory(size_t size);
  Memory(Memory&& other) noexcept { *this = std::move(other); }
  Memory& operator=(Memory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(budget_, other.budget_);
    return *this;
  }
  ~Memory();

  // Makes it at least `size` long, at the cost of its contents. It grows by a margin, so that sizes that creep up, as a
  // language model's do, seldom allocate.
  void reserve(size_t size);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  std::shared_ptr<Budget> budget_;
};

}  // namespace weft
