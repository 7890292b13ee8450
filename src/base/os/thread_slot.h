// A block from malloc for each thread, which the C library frees when the thread ends.
#pragma once

#include <cstdint>
#include <optional>

namespace weft::os {

class ThreadSlot {
 public:
  ThreadSlot();
  ThreadSlot(const ThreadSlot&) = delete;
  ThreadSlot& operator=(const ThreadSlot&) = delete;
  // Frees this thread's block, and on Windows the other threads' too.
  ~ThreadSlot();

  void* get() const noexcept;
  // False if the system has no room. The block that was there is the caller's again.
  bool set(void* block) const noexcept;

 private:
  std::optional<uintptr_t> key_;
};

}  // namespace weft::os
