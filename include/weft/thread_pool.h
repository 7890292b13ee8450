// Threads that several contexts share, so that a program with many models has no more threads than processors.
#pragma once

#include <functional>
#include <memory>

#include "weft/export.h"

namespace weft {

// Copies are handles to the same pool. A run that finds it busy computes on its caller's thread alone.
class WEFT_API ThreadPool {
 public:
  // Calls work(0) to work(count - 1), on any threads and in any order, and returns when all have. It must not throw.
  using Host = std::function<void(int count, const std::function<void(int)>& work)>;

  // No pool.
  ThreadPool() = default;
  // `threads` counts the caller, and 0 is one for each processor. With `host`, weft starts none, and uses the
  // program's.
  explicit ThreadPool(int threads, Host host = {});

  explicit operator bool() const { return state_ != nullptr; }
  int threads() const;

  struct State;  // Opaque.

 private:
  std::shared_ptr<State> state_;
};

}  // namespace weft
