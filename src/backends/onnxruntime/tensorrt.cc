// TensorRT-RTX, through NVIDIA's plugin.
#include <filesystem>
#include <map>
#include <mutex>

#include "backends/onnxruntime/devices.h"
#include "backends/onnxruntime/provider.h"
#include "backends/onnxruntime/tensorrt_limits.h"
#include "backends/vendor/backend.h"
#include "base/disk_cache.h"
#include "base/error.h"
#include "base/shared_library.h"

namespace weft::onnxruntime {
namespace {

namespace fs = std::filesystem;
using vendor::flag_option;

constexpr std::string_view plugin_file = "libonnxruntime_providers_nv_tensorrt_rtx.so";

fs::path find_plugin(const ContextOptions& options) {
  if (const std::string path = vendor::text_option(options, "plugin"); !path.empty()) return fs::absolute(path);
  if (const char* path = std::getenv("WEFT_TENSORRT_PLUGIN"); path != nullptr && *path != 0) return fs::absolute(path);
  const std::vector<fs::path> found = find_in_python_packages(format("onnxruntime_ep_nv_tensorrt_rtx/{}", plugin_file));
  if (found.empty()) {
    fail(ErrorKind::unsupported,
         "{} is not found; install the Python package onnxruntime-ep-nv-tensorrt-rtx, or set WEFT_TENSORRT_PLUGIN to "
         "its path",
         plugin_file);
  }
  return found.front();
}

// The package has these under their full versions, where the loader would not look. Once loaded, they are found.
// Gives their names.
std::string load_companions(const fs::path& folder) {
  std::string names;
  for (const char* stem : {"libcudart.so.", "libtensorrt_rtx.so.", "libtensorrt_onnxparser_rtx.so."}) {
    fs::path fullest;
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(folder, absent)) {
      if (file.filename().string().starts_with(stem)) fullest = std::max(fullest, file);
    }
    if (fullest.empty()) continue;
    const SharedLibrary library({.title = "TensorRT-RTX", .variables = {}, .names = {}, .path = fullest});
    names += format("{} ", fullest.filename());
  }
  return names;
}

// An environment takes the plugin once. Gives what tells its version from others.
std::string register_plugin(const Api& api, const fs::path& plugin) {
  static std::mutex mutex;
  static auto& registered = *new std::map<Handle, std::pair<fs::path, std::string>>;
  const std::scoped_lock lock(mutex);
  if (!registered.contains(api.environment)) {
    const std::string companions = load_companions(plugin.parent_path());
    api.check(api.RegisterExecutionProviderLibrary(api.environment, std::string(tensorrt_name).c_str(), plugin.c_str()),
              "load the TensorRT-RTX plugin, which needs NVIDIA's driver");
    std::error_code unknown;
    registered[api.environment] = {plugin, format("{}{}", companions, fs::file_size(plugin, unknown))};
  }
  const auto& [path, identity] = registered.at(api.environment);
  if (path != plugin) fail(ErrorKind::unsupported, "{} cannot be loaded, since this process uses {}", plugin, path);
  return identity;
}

fs::path folder_for(const char* option, const char* name) try {
  return private_cache_folder(fs::path("tensorrt") / name);
} catch (const Error& error) {
  fail(ErrorKind::io, "{} needs a folder ({}); set WEFT_CACHE_DIR, or turn the option off", option, error.what());
}

}  // namespace

Provider tensorrt_provider(const Api& api, const ContextOptions& options) {
  const bool caches_kernels = flag_option(options, "runtime_cache", true);
  const bool fails_on_miss = flag_option(options, "fail_on_cache_miss", false);
  // An engine holds the weights, so it is kept only on request.
  const bool caches_engines = flag_option(options, "engine_caching", fails_on_miss);
  Settings settings{{"enable_cuda_graph", flag_option(options, "cuda_graphs", true) ? "1" : "0"}};
  if (fails_on_miss && !caches_engines) fail(ErrorKind::invalid_argument, "fail_on_cache_miss needs engine_caching");

  const fs::path plugin_path = find_plugin(options);
  // TF32 keeps only ten bits of a float32 factor. The plugin has no option against it, but TensorRT-RTX reads this.
  const std::string tf32_override = set_default_variable("NVIDIA_TF32_OVERRIDE", "0");
  if (options.precision == Precision::strict && tf32_override != "0") {
    fail(ErrorKind::unsupported, "the precision is strict, but NVIDIA_TF32_OVERRIDE is {}, which leaves TF32 on",
         quote(tf32_override));
  }

  // An engine runs only under the value that it was built with.
  const std::string plugin = format("{} {}", register_plugin(api, plugin_path), tf32_override);
  std::vector<ListedDevice> devices = list_devices(api, DeviceType::gpu);
  std::erase_if(devices, [](const ListedDevice& device) { return device.provider != tensorrt_name; });
  if (options.device_index >= std::ssize(devices)) {
    fail(ErrorKind::unsupported,
         "there is no gpu {} for TensorRT-RTX; the plugin offers {}, and needs an RTX 30 or later",
         options.device_index, devices.size());
  }
  const ListedDevice& device = devices[options.device_index];
  if (caches_kernels) settings.emplace_back("nv_runtime_cache_path", folder_for("runtime_cache", "kernels"));

  Provider provider{.device = describe_device(DeviceType::gpu, options.device_index, tensorrt_name),
                    .append = [&api, device, settings](Handle to) { append_device(api, to, device, settings); },
                    .takes_dynamic_shapes = false,
                    .restrict_limits = restrict_to_tensorrt,
                    .takes = tensorrt_takes};
  if (caches_engines) {
    provider.engines = {folder_for("engine_caching", "engines"),
                        format("{} {} {}", api.version, plugin, device.product), fails_on_miss};
  }
  return provider;
}

}  // namespace weft::onnxruntime
