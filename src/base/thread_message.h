// A text for each thread, such as the message that a C function leaves behind when it fails.
//
// A thread_local string would do, but the loader keeps a library in memory while any thread has yet to run one of its
// destructors. Here the C library frees each text, so nothing of weft's runs when a thread ends.
#pragma once

#include "base/os/thread_slot.h"

namespace weft {

// Give it the attribute gnu::init_priority, so that it outlasts the program's own static objects.
class ThreadMessage {
 public:
  // A copy, which is valid until this thread's next; or "out of memory".
  const char* keep(const char* message) const noexcept;

 private:
  os::ThreadSlot slot_;
};

}  // namespace weft
