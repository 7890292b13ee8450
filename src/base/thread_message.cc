#include "base/thread_message.h"

#include <cstdlib>
#include <cstring>

namespace weft {

const char* ThreadMessage::keep(const char* message) const noexcept {
  const size_t size = std::strlen(message) + 1;
  char* copy = static_cast<char*>(std::malloc(size));
  void* before = slot_.get();
  const bool is_kept = copy != nullptr && slot_.set(std::memcpy(copy, message, size));
  std::free(is_kept ? before : copy);
  return is_kept ? copy : "out of memory";
}

}  // namespace weft
