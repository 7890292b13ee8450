// What weft.h says of the library as a whole, and its thread pools.
#include "weft/library.h"

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace weft;
using namespace weft::capi;

// These names are all literals, and so end in a zero.
const char* weft_version(void) { return WEFT_VERSION; }

const char* weft_backend_name(size_t index) try {
  const std::vector<std::string_view> names = backend_names();
  return index < names.size() ? names[index].data() : nullptr;  // NOLINT(bugprone-suspicious-stringview-data-usage)
} catch (...) {
  return nullptr;
}

WeftStatus weft_set_log_callback(void (*log)(const char* line, void* user), void* user) {
  return guarded([&] {
    if (log == nullptr) return set_log_callback({});
    set_log_callback([log, user](std::string_view line) { log(std::string(line).c_str(), user); });
  });
}

WeftStatus weft_thread_pool_create(int32_t threads, WeftHostThreads host, void* user, WeftThreadPool** pool) {
  return guarded([&] {
    auto& made = cleared(pool, "pool");
    using Work = const std::function<void(int)>;
    const ThreadPool::Host on_host = [host, user](int count, Work& work) {
      host(count, [](int32_t index, const void* job) { (*static_cast<Work*>(job))(index); }, &work, user);
    };
    made = new WeftThreadPool{ThreadPool(threads, host != nullptr ? on_host : ThreadPool::Host())};
  });
}

void weft_thread_pool_destroy(WeftThreadPool* pool) { delete pool; }
