// Workers that share loops with the calling thread. They spin briefly after a loop, in case another follows, and then
// sleep.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "base/function_ref.h"
#include "weft/thread_pool.h"

namespace weft {

class Workers {
 public:
  // `thread` is below threads(), and no two tasks with the same one run at once. A task must not throw.
  using Task = FunctionRef<void(int64_t index, int thread)>;

  // `threads` counts the caller. Workers start when first needed, and anew in a forked process.
  // With `host`, that runs the loops, and none start.
  explicit Workers(int threads, ThreadPool::Host host = {});
  ~Workers();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Runs the task for each index below `count`. If another caller has the workers, this one does all of it itself.
  void for_each(int64_t count, Task task);

 private:
  // Each thread starts on its own run of indices, so that successive loops find their data in the same cache.
  struct alignas(64) Share {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };

  void drain_on_own_threads();
  void start_workers();
  void forget_parents_workers();
  void work(int thread);
  uint32_t await_change(uint32_t seen);
  void drain(int thread);

  std::vector<Share> shares_;
  ThreadPool::Host host_;
  std::vector<std::thread> workers_;
  int forks_ = 0;  // How many lay behind the process that started the workers.
  const Task* task_ = nullptr;
  std::atomic<bool> in_use_{false};
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<uint32_t> epoch_{0};  // Odd while a loop is open to workers.
  std::atomic<int> sleeping_{0};
  alignas(64) std::atomic<int> inside_{0};  // Workers that may be reading the loop.
};

struct ThreadPool::State : Workers {
  using Workers::Workers;
};

}  // namespace weft
