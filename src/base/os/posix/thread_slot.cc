#include "base/os/thread_slot.h"

#include <pthread.h>

#include <cstdlib>

namespace weft::os {

ThreadSlot::ThreadSlot() {
  if (pthread_key_t key{}; pthread_key_create(&key, std::free) == 0) key_ = key;
}

ThreadSlot::~ThreadSlot() {
  std::free(get());
  if (key_) pthread_key_delete(*key_);
}

void* ThreadSlot::get() const noexcept { return key_ ? pthread_getspecific(*key_) : nullptr; }

bool ThreadSlot::set(void* block) const noexcept { return key_ && pthread_setspecific(*key_, block) == 0; }

}  // namespace weft::os
