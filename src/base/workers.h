// Workers that share loops with the calling thread. They spin briefly after a loop, in case another follows, and then
// sleep.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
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

  // Runs the task for each index below `count`, which fits 32 bits. If another caller has the workers, this one does
  // all of it itself.
  void for_each(int64_t count, Task task);

 private:
  // Each thread starts on its own run of indices, so that successive loops find their data in the same cache.
  //
  // A short loop's time goes into moving cache lines between cores, so the caller never resets a share. Whoever takes
  // its last index readies it for the next loop, and a worker that comes late then finds nothing of its own loop.
  struct alignas(64) Share {
    struct alignas(8) Progress {
      uint32_t loop;
      uint32_t taken;
    };

    std::atomic<Progress> progress{Progress{1, 0}};
    std::atomic<uint64_t> finished{0};  // The indices that its thread has run, of any share and in all loops.
  };

  void drain_on_own_threads(uint32_t loop);
  void start_workers();
  void forget_parents_workers();
  void work(int thread);
  uint32_t await_change(uint32_t seen);
  void drain(uint32_t loop, int thread);
  bool are_all_finished() const;

  std::vector<Share> shares_;
  ThreadPool::Host host_;
  std::vector<std::thread> workers_;
  int forks_ = 0;  // How many lay behind the process that started the workers.
  std::atomic<bool> stopping_{false};

  // Only callers touch this cache line.
  alignas(64) std::atomic<bool> in_use_{false};
  uint64_t issued_ = 0;  // The indices of all loops.

  // Workers watch this one.
  alignas(64) std::atomic<uint32_t> loop_{0};  // The number of the latest.
  std::atomic<int> sleeping_{0};
  std::atomic<int64_t> count_{0};
  std::optional<Task> task_;  // Read only by a thread that has taken an index, for which the caller waits.
};

struct ThreadPool::State : Workers {
  static std::shared_ptr<State> of(const ThreadPool& pool) { return pool.state_; }

  using Workers::Workers;
};

}  // namespace weft
