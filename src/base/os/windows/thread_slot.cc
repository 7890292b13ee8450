#include "base/os/thread_slot.h"

#include <cstdlib>

#include "base/os/windows/win32.h"

namespace weft::os {

// Only a fibre's storage, which a thread has too, calls a function when its owner ends.
ThreadSlot::ThreadSlot() {
  if (const DWORD key = FlsAlloc(std::free); key != FLS_OUT_OF_INDEXES) key_ = key;
}

ThreadSlot::~ThreadSlot() {
  if (key_) FlsFree(*key_);
}

void* ThreadSlot::get() const noexcept { return key_ ? FlsGetValue(*key_) : nullptr; }

bool ThreadSlot::set(void* block) const noexcept { return key_ && FlsSetValue(*key_, block); }

}  // namespace weft::os
