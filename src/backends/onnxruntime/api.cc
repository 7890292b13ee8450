#include "backends/onnxruntime/api.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "base/shared_library.h"

namespace weft::onnxruntime {
namespace {

// Every failure reaches the caller as a status, so the runtime need print none.
constexpr int log_only_fatal = 4;
constexpr int device_allocator = 0;
constexpr int default_memory = 0;

struct ApiBase {
  void* const* (*get_api)(uint32_t version);
  const char* (*get_version)();
};

const ApiBase& base_of(const SharedLibrary& library) {
  const ApiBase* (*get_base)() = nullptr;
  library.find("OrtGetApiBase", get_base);
  return *get_base();
}

std::string why_too_old(const SharedLibrary& library) {
  const ApiBase& base = base_of(library);
  if (base.get_api(api_version) != nullptr) return "";
  return format("{} is ONNX Runtime {}, but weft needs 1.{} or later", library.path(), base.get_version(), api_version);
}

Api load(const std::string& path) {
  // Some builds otherwise upload usage data, and no call can stop all of it once they have started.
  set_default_variable("ORT_DISABLE_TELEMETRY", "1");
  const SharedLibrary library({"ONNX Runtime",
                               {"WEFT_ONNXRUNTIME_LIBRARY", "ORT_DYLIB_PATH"},
                               {{"libonnxruntime.so.1", "onnxruntime.dll", "libonnxruntime.1.dylib"}},
                               {{"onnxruntime/capi/libonnxruntime.so*", "onnxruntime/capi/onnxruntime.dll",
                                 "onnxruntime/capi/libonnxruntime*.dylib"}},
                               "install the Python package onnxruntime",
                               path,
                               "weft_replaces_onnxruntime",
                               why_too_old});
  Api api;
  api.version = base_of(library).get_version();
  void* const* table = base_of(library).get_api(api_version);
#define WEFT_TAKE(slot, Result, name, parameters) api.name = reinterpret_cast<decltype(api.name)>(table[slot]);
  WEFT_ORT_FUNCTIONS(WEFT_TAKE)
#undef WEFT_TAKE
  api.check(api.CreateEnv(log_only_fatal, "weft", &api.environment), "start");
  api.check(api.DisableTelemetryEvents(api.environment), "turn its telemetry off");
  api.check(api.CreateCpuMemoryInfo(device_allocator, default_memory, &api.host_memory), "start");
  return api;
}

}  // namespace

void Api::check(Status status, const char* action) const {
  if (status == nullptr) return;
  const Owned owned(status, ReleaseStatus);
  const std::string_view message = GetErrorMessage(status);
  fail(ErrorKind::unsupported, "ONNX Runtime {} cannot {}: {}", version, action,
       message.substr(0, message.find_last_not_of(" \n") + 1));
}

const Api& open_api(const std::string& path) {
  static std::mutex mutex;
  // Never destroyed, since a static object of the user's may still hold a graph.
  static auto& opened = *new std::map<std::string, Api>;
  const std::scoped_lock lock(mutex);
  if (!opened.contains(path)) opened.emplace(path, load(path));
  return opened.at(path);
}

}  // namespace weft::onnxruntime
