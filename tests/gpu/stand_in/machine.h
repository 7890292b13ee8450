// What the stand-in for the CUDA driver gives a kernel that runs on the host.
#pragma once

namespace weft::stand_in {

struct Index {
  unsigned x;
};

struct Machine {
  Index thread;
  Index group;
  void* shared_block;
  void (*barrier)();
  // Gives the 32 slots, of `slot_bytes` each, once every thread of the warp has filled its own with `bytes`.
  const char* (*exchange)(const void* own, unsigned bytes);
  // The destination holds garbage until the copy has been committed and awaited.
  void (*start_copy)(void* to, const void* from, unsigned bytes, bool is_there);
  void (*commit_copies)();
  void (*await_copies)(unsigned pending);
};

inline constexpr unsigned slot_bytes = 32;

// A kernel's library exports both.
using Entry = void (*)(Machine* machine, const unsigned long long* arguments);
using ArgumentCount = const unsigned;

}  // namespace weft::stand_in
