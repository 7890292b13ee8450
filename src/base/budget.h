// Holding a model to its Limits. Whatever starts work for a model lends the model's budget to its thread, and the code
// beneath asks that:
//
//   const WithinBudget scope(model.budget);
//   check_limit(&Limits::nodes, count);
//   const Memory tensor(bytes);  // Counts against tensor_bytes until it is freed.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/function_ref.h"
#include "weft/limits.h"

namespace weft {

using Limit = uint64_t Limits::*;

// By the name of its field. Throws if there is none, or if the value is above its ceiling.
void set_limit(Limits& limits, std::string_view name, uint64_t value);

// Throws if a limit is set above what weft can do safely.
void check_ceilings(const Limits& limits);

// One model's limits, and the memory that it holds. Safe to use from any number of threads.
class Budget {
 public:
  explicit Budget(const Limits& limits) : limits_(limits) { check_ceilings(limits); }

  const Limits& limits() const { return limits_; }
  // Throws, and takes nothing, if the total would pass tensor_bytes.
  void take(size_t bytes);
  void give_back(size_t bytes) noexcept { held_ -= bytes; }

 private:
  Limits limits_;
  std::atomic<uint64_t> held_{0};
};

class WithinBudget {
 public:
  // `budget` must outlive this.
  explicit WithinBudget(const std::shared_ptr<Budget>& budget);
  // With a new budget.
  explicit WithinBudget(const Limits& limits);
  WithinBudget(const WithinBudget&) = delete;
  WithinBudget& operator=(const WithinBudget&) = delete;
  ~WithinBudget();

  // That of this thread's innermost scope, or null.
  static std::shared_ptr<Budget> current();

 private:
  std::shared_ptr<Budget> own_;
  const std::shared_ptr<Budget>* outer_;
};

// Outside any scope, the defaults.
const Limits& limits_in_force();
// Throws if `amount` is above that limit.
void check_limit(Limit limit, uint64_t amount);

// For lists whose length a model decides, and no tensor's size bounds. They count against tensor_bytes.
template <class T>
struct BudgetAllocator {
  // NOLINTBEGIN(readability-identifier-naming): the standard library's names.
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;
  // NOLINTEND(readability-identifier-naming)

  BudgetAllocator() = default;
  template <class Other>
  BudgetAllocator(const BudgetAllocator<Other>& other) : budget(other.budget) {}
  BudgetAllocator(const BudgetAllocator&) = default;  // And no move, since a list may be used again after one.
  BudgetAllocator& operator=(const BudgetAllocator&) = default;
  bool operator==(const BudgetAllocator&) const = default;

  T* allocate(size_t count) {
    if (budget) budget->take(count * sizeof(T));
    try {
      return std::allocator<T>().allocate(count);
    } catch (...) {
      if (budget) budget->give_back(count * sizeof(T));
      throw;
    }
  }
  void deallocate(T* block, size_t count) {
    std::allocator<T>().deallocate(block, count);
    if (budget) budget->give_back(count * sizeof(T));
  }

  std::shared_ptr<Budget> budget = WithinBudget::current();
};

template <class T>
using BudgetedVector = std::vector<T, BudgetAllocator<T>>;

// Ending long work early. A caller lends its thread a function, and the work calls it wherever it could safely stop:
//
//   const auto check = [&] { if (token.stop_requested()) throw Stopped(); };
//   const Interruptible scope(check);
//   context.dispatch(graph, inputs, outputs);

class Interruptible {
 public:
  // `check` must outlive this, and be quick, for a loop calls it at each step. What it throws ends the work. That
  // should not be an Error, which tracing may take for the model's fault.
  explicit Interruptible(FunctionRef<void()> check);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  // Calls the check of this thread's innermost scope, if it has one.
  static void poll();

 private:
  FunctionRef<void()> check_;
  const Interruptible* outer_;
};

}  // namespace weft
