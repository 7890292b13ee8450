#include "capi/onnxruntime/options.h"

#include <algorithm>
#include <charconv>

#include "base/paths.h"
#include "base/vectors.h"
#include "capi/onnxruntime/boundary.h"
#include "weft/context.h"

namespace weft::ort {
namespace {

using Text = std::string_view;
using Texts = const char* const*;

struct ProviderOptions {
  int device_index = 0;  // First, as in ONNX Runtime's older structs, which programs fill themselves.
};

// The other keys tune the provider's own kernels and memory.
void read_provider_options(Texts keys, Texts values, size_t count, ProviderOptions& options) {
  for (size_t index = 0; index < count; ++index) {
    const Text key = capi::text(capi::array(keys, count, "the keys")[index], "a key");
    const Text value = capi::text(capi::array(values, count, "the values")[index], "a value");
    if (key == "user_compute_stream") fail(ErrorKind::unsupported, "user_compute_stream is not supported");
    if (key == "use_tf32" && value == "0")
      fail(ErrorKind::unsupported, "use_tf32=0 is not supported; ORT_DISABLE_ALL keeps the full precision");
    if (key == "device_id" && std::from_chars(value.begin(), value.end(), options.device_index).ec != std::errc())
      fail(ErrorKind::invalid_argument, "device_id is {}, but must be a number", quote(value));
  }
}

// As in ONNX Runtime, one that is absent fails now, and the first that is appended has the model.
void append_provider(SessionOptions& options, Text backend, const ProviderOptions& provider) {
  const Context probe({.backend = std::string(backend), .threads = 1, .device_index = provider.device_index});
  if (!options.context.backend.empty()) return;
  options.context.backend = backend;
  options.context.device_index = provider.device_index;
}

Text backend_of(Text provider) {
  const Text name = provider.substr(0, provider.find("ExecutionProvider"));
  if (name == "CPU") return "cpu";
  if (name == "CUDA") return "cuda";
  if (name == "CoreML") return "coreml";
  fail(ErrorKind::unsupported, "weft has no backend for the provider {}", quote(provider));
}

Functions provider_functions() {
  const auto cuda = [](SessionOptions& options, const ProviderOptions& given) {
    append_provider(options, "cuda", given);
  };
  return {
      with_status("SessionOptionsAppendExecutionProvider",
                  [](SessionOptions& options, Text name, Texts keys, Texts values, size_t count) {
                    ProviderOptions provider;
                    read_provider_options(keys, values, count, provider);
                    append_provider(options, backend_of(name), provider);
                  }),
      with_status("SessionOptionsAppendExecutionProvider_CUDA", cuda),
      with_status("SessionOptionsAppendExecutionProvider_CUDA_V2", cuda),
      // Programs find out by this whether CUDA is there.
      with_status("CreateCUDAProviderOptions",
                  [](ProviderOptions*& made) {
                    const Context probe({.backend = "cuda", .threads = 1});
                    made = new ProviderOptions;
                  }),
      releasing<ProviderOptions>("ReleaseCUDAProviderOptions"),
      with_status("UpdateCUDAProviderOptions",
                  [](ProviderOptions& options, Texts keys, Texts values, size_t count) {
                    read_provider_options(keys, values, count, options);
                  }),
  };
}

void add_entry(SessionOptions& options, Text key, Text value) {
  if (key.empty()) fail(ErrorKind::invalid_argument, "an entry's key is empty");
  if (key == "ep.context_enable" && value == "1")
    fail(ErrorKind::unsupported, "ep.context_enable is not supported, since weft writes no compiled model");
  if (key == "session.disable_cpu_ep_fallback") options.context.backend_options["strict"] = value;
  options.entries.insert_or_assign(std::string(key), std::string(value));
}

// Without a buffer it gives only the size, which counts the terminating zero.
void read_entry(const SessionOptions& options, Text key, char* buffer, size_t& size) {
  const auto found = options.entries.find(key);
  if (found == options.entries.end()) fail(ErrorKind::invalid_argument, "there is no entry {}", quote(key));
  const size_t room = std::exchange(size, found->second.size() + 1);
  if (buffer == nullptr) return;
  if (room < size) fail(ErrorKind::invalid_argument, "the buffer has {} bytes, but the entry takes {}", room, size);
  std::copy_n(found->second.c_str(), size, buffer);
}

Functions session_option_functions() {
  using Options = SessionOptions&;
  return {
      creating<SessionOptions>("CreateSessionOptions"),
      releasing<SessionOptions>("ReleaseSessionOptions"),
      with_status("CloneSessionOptions",
                  [](const SessionOptions& options, SessionOptions*& made) { made = new SessionOptions(options); }),
      with_status("SetIntraOpNumThreads",
                  [](Options options, int threads) { options.context.threads = std::max(threads, 0); }),
      with_status("DisablePerSessionThreads", [](Options options) { options.has_own_threads = false; }),
      with_status("SetSessionGraphOptimizationLevel",
                  [](Options options, int level) {
                    if (level < 0 || (level > 3 && level != 99))
                      fail(ErrorKind::invalid_argument, "{} is no level of optimisation", level);
                    options.context.precision = level == 0 ? Precision::strict : Precision::standard;
                  }),
      with_status(
          "EnableProfiling",
          [](Options options, const std::filesystem::path& prefix) { options.profile_prefix = utf8_of(prefix); }),
      with_status("DisableProfiling", [](Options options) { options.profile_prefix.reset(); }),
      with_status("SetOptimizedModelFilePath",
                  [](Options options, const std::filesystem::path& path) { options.copy_path = path; }),
      with_status("AddFreeDimensionOverrideByName",
                  [](Options options, Text name, int64_t size) {
                    if (size < 0) fail(ErrorKind::invalid_argument, "the size of {} is {}", quote(name), size);
                    options.sizes[std::string(name)] = size;
                  }),
      with_status<add_entry>("AddSessionConfigEntry"),
      with_status("HasSessionConfigEntry", [](const SessionOptions& options, Text key,
                                              int& answer) { answer = options.entries.contains(key) ? 1 : 0; }),
      with_status<read_entry>("GetSessionConfigEntry"),
      with_status("SetSessionExecutionMode",
                  [](Options options, int mode) {
                    if (mode != 0 && mode != 1) fail(ErrorKind::invalid_argument, "{} is no mode of execution", mode);
                    options.execution_mode = mode;
                  }),
      with_status("GetSessionExecutionMode",
                  [](const SessionOptions& options, int& mode) { mode = options.execution_mode; }),
      with_status("EnableMemPattern", [](Options options) { options.has_memory_pattern = true; }),
      with_status("DisableMemPattern", [](Options options) { options.has_memory_pattern = false; }),
      with_status("GetMemPatternEnabled",
                  [](const SessionOptions& options, int& answer) { answer = options.has_memory_pattern ? 1 : 0; }),
      without_effect<Options>("EnableCpuMemArena"),
      without_effect<Options>("DisableCpuMemArena"),
      without_effect<Options, int>("SetInterOpNumThreads"),
      without_effect<Options, Text>("SetSessionLogId"),
      without_effect<Options, int>("SetSessionLogSeverityLevel"),
      without_effect<Options, int>("SetSessionLogVerbosityLevel"),
      without_effect<Options, void*, void*>("SetUserLoggingFunction"),
      without_effect<Options, bool>("SetDeterministicCompute"),
      without_effect<Options, Text, int64_t>("AddFreeDimensionOverride"),
  };
}

Functions run_option_functions() {
  using Options = RunOptions&;
  using Given = const RunOptions&;
  return {
      creating<RunOptions>("CreateRunOptions"),
      releasing<RunOptions>("ReleaseRunOptions"),
      with_status("RunOptionsSetTerminate", [](Options options) { options.is_terminated = true; }),
      with_status("RunOptionsUnsetTerminate", [](Options options) { options.is_terminated = false; }),
      with_status("AddRunConfigEntry",
                  [](Options options, Text key, Text value) {
                    if (key.empty()) fail(ErrorKind::invalid_argument, "an entry's key is empty");
                    options.entries.insert_or_assign(std::string(key), std::string(value));
                  }),
      plain("GetRunConfigEntry",
            [](Given options, Text key) {
              const auto found = options.entries.find(key);
              return found != options.entries.end() ? found->second.c_str() : nullptr;
            }),
      with_status("RunOptionsSetRunTag",
                  [](Options options, const char* tag) { options.tag = tag != nullptr ? tag : ""; }),
      with_status("RunOptionsGetRunTag", [](Given options, const char*& tag) { tag = options.tag.c_str(); }),
      with_status("RunOptionsSetRunLogSeverityLevel", [](Options options, int level) { options.log_severity = level; }),
      with_status("RunOptionsGetRunLogSeverityLevel", [](Given options, int& level) { level = options.log_severity; }),
      with_status("RunOptionsSetRunLogVerbosityLevel",
                  [](Options options, int level) { options.log_verbosity = level; }),
      with_status("RunOptionsGetRunLogVerbosityLevel",
                  [](Given options, int& level) { level = options.log_verbosity; }),
  };
}

}  // namespace

Functions option_functions() {
  return joined(joined(session_option_functions(), provider_functions()), run_option_functions());
}

}  // namespace weft::ort
