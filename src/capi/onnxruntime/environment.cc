// Statuses, environments, and what the library says of itself.
#include <algorithm>
#include <mutex>

#include "capi/onnxruntime/boundary.h"
#include "capi/onnxruntime/memory.h"
#include "capi/onnxruntime/options.h"
#include "weft/context.h"
#include "weft/library.h"

namespace weft::ort {
namespace {

using Logger = void (*)(void* user, int severity, const char* category, const char* id, const char* location,
                        const char* message);

struct ThreadingOptions {
  int threads = 0;
};

// weft's lines are all of this severity.
constexpr int information = 1;

// In ONNX Runtime all environments that live at once are one, which has the threads of the first.
std::shared_ptr<const ThreadPool> global_threads(const ThreadingOptions* threading) {
  static std::mutex mutex;
  static std::weak_ptr<const ThreadPool> current;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const ThreadPool> pool = current.lock();
  if (pool == nullptr || (!*pool && threading != nullptr))
    current = pool =
        std::make_shared<const ThreadPool>(threading != nullptr ? ThreadPool(threading->threads) : ThreadPool());
  return pool;
}

Environment* make_environment(Logger logger, void* user, int severity, const char* id,
                              const ThreadingOptions* threading) {
  auto environment = std::make_unique<Environment>(global_threads(threading));
  if (logger != nullptr && severity <= information) {
    set_log_callback([logger, user, name = std::string(id != nullptr ? id : "")](std::string_view line) {
      logger(user, information, "weft", name.c_str(), "", std::string(line).c_str());
    });
    environment->receives_log = true;
  }
  return environment.release();
}

bool has_cuda() try { return !Context({.backend = "cuda", .threads = 1}).device().empty(); } catch (const Error&) {
  return false;
}

}  // namespace

Functions environment_functions() {
  using Threading = ThreadingOptions&;
  return {
      plain("CreateStatus",
            [](Code code, const char* message) { return make_status(code, message != nullptr ? message : ""); }),
      plain("GetErrorCode", [](const Status& status) { return status.code; }),
      plain("GetErrorMessage", [](const Status* status) { return status != nullptr ? status->message.c_str() : ""; }),
      plain("ReleaseStatus", [](Status* status) { release(status); }),
      plain("GetBuildInfoString", [] { return "weft " WEFT_VERSION ", in place of ONNX Runtime"; }),

      with_status("CreateEnv",
                  [](int, const char*, Environment*& made) { made = new Environment{global_threads(nullptr)}; }),
      with_status("CreateEnvWithCustomLogger",
                  [](Logger logger, void* user, int severity, const char* id, Environment*& made) {
                    made = make_environment(logger, user, severity, id, nullptr);
                  }),
      with_status("CreateEnvWithGlobalThreadPools",
                  [](int severity, const char* id, const ThreadingOptions& threading, Environment*& made) {
                    made = make_environment(nullptr, nullptr, severity, id, &threading);
                  }),
      with_status("CreateEnvWithCustomLoggerAndGlobalThreadPools",
                  [](Logger logger, void* user, int severity, const char* id, const ThreadingOptions& threading,
                     Environment*& made) { made = make_environment(logger, user, severity, id, &threading); }),
      plain("ReleaseEnv",
            [](Environment& environment) {
              if (environment.receives_log) set_log_callback({});
              delete &environment;
            }),
      without_effect<const Environment&>("EnableTelemetryEvents"),
      without_effect<const Environment&>("DisableTelemetryEvents"),
      without_effect<const Environment&, int>("SetLanguageProjection"),
      without_effect<Environment&, int>("UpdateEnvWithCustomLogLevel"),

      creating<ThreadingOptions>("CreateThreadingOptions"),
      releasing<ThreadingOptions>("ReleaseThreadingOptions"),
      with_status("SetGlobalIntraOpNumThreads",
                  [](Threading options, int threads) { options.threads = std::max(threads, 0); }),
      without_effect<Threading, int>("SetGlobalInterOpNumThreads"),
      without_effect<Threading, int>("SetGlobalSpinControl"),
      without_effect<Threading>("SetGlobalDenormalAsZero"),
      without_effect<Threading, const char*>("SetGlobalIntraOpThreadAffinity"),

      with_status("GetAvailableProviders",
                  [](char**& names, int& count) {
                    static constexpr std::array<std::string_view, 2> all{"CUDAExecutionProvider",
                                                                         "CPUExecutionProvider"};
                    static const int available = has_cuda() ? 2 : 1;
                    names = copy_texts(default_allocator(), std::span(all).last(available));
                    count = available;
                  }),
      with_status("ReleaseAvailableProviders",
                  [](char** names, int count) {
                    const FreeBlock free_block{&default_allocator()};
                    std::ranges::for_each(capi::array(names, std::max(count, 0), "the names"), free_block);
                    free_block(static_cast<void*>(names));
                  }),
  };
}

}  // namespace weft::ort
