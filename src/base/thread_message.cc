#include "base/thread_message.h"

#include <cstdlib>
#include <cstring>

namespace weft {

ThreadMessage::ThreadMessage() : has_key_(pthread_key_create(&key_, std::free) == 0) {}

ThreadMessage::~ThreadMessage() {
  if (!has_key_) return;
  std::free(pthread_getspecific(key_));
  pthread_key_delete(key_);
}

const char* ThreadMessage::keep(const char* message) const noexcept {
  char* copy = has_key_ ? strdup(message) : nullptr;
  void* before = copy != nullptr ? pthread_getspecific(key_) : nullptr;
  const bool is_kept = copy != nullptr && pthread_setspecific(key_, copy) == 0;
  std::free(is_kept ? before : copy);
  return is_kept ? copy : "out of memory";
}

}  // namespace weft
