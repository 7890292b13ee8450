// TensorRT-RTX, through NVIDIA's plugin.
#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "backends/onnxruntime/provider.h"
#include "backends/vendor/backend.h"
#include "base/disk_cache.h"
#include "base/error.h"
#include "base/os/files.h"
#include "base/os/process.h"
#include "base/paths.h"
#include "base/shared_library.h"
#include "export/emit.h"
#include "ir/graph.h"
#include "ir/primitives.h"
#include "weft/support_limits.h"

namespace weft::onnxruntime {
namespace {

// Whether `value` is a constant whose every element passes `test`.
bool is_always(ir::Value value, bool (*test)(double)) {
  while (value.node().name() == "reshape" || value.node().name() == "expand" || value.as<ir::View>() != nullptr) {
    if (const auto* view = value.as<ir::View>(); view != nullptr && view->padding) return false;
    value = value.operand(0);
  }
  const auto* literal = value.as<ir::Literal>();
  if (literal == nullptr) return false;
  for (int64_t index = 0; index < literal->data.descriptor().element_count(); ++index) {
    if (!test(literal->data.element(index).real())) return false;
  }
  return true;
}

bool is_quantization(std::string_view name) { return name == "quantizeLinear" || name == "dequantizeLinear"; }

bool is_symmetric_int8(ir::Value scale, ir::Value zero_point) {
  return zero_point.type() == int8 && is_always(scale, [](double x) { return x > 0; }) &&
         is_always(zero_point, [](double x) { return x == 0; });
}

// What TensorRT-RTX runs itself. `make test-tensorrt` holds this to what its parser accepts.
void restrict_to_tensorrt(SupportLimits& limits) {
  vendor::remove_types(limits, {uint32, uint64, int4, uint4});
  // It takes uint8 only beside a cast, which is how truth values are written, and int8 only as a quantised type.
  for (OperatorLimits& entry : limits.operators) {
    const TypeSet lacking = is_quantization(entry.name) ? TypeSet{uint8} : TypeSet{uint8, int8};
    const auto narrow = [&](OperandLimits& operand) {
      if (entry.name != "cast" && operand.data_types.size() > 1) vendor::remove_types(operand, lacking);
    };
    std::ranges::for_each(entry.operands, narrow);
    narrow(entry.output);
  }
}

// False for an operator that it has, but not with these options or operands.
bool tensorrt_takes(const ir::Node& node) {
  const std::string_view name = node.name();
  if (is_quantization(name)) return is_symmetric_int8(node.operands[1], node.operands[2]);
  if (name == "argMin" || name == "argMax") return node.operands[0].rank() > 1;
  return node.as<ops::Pool2d>() == nullptr ||
         std::ranges::all_of(exporter::window_of(node), [](const ops::Slide& slide) { return slide.dilation == 1; });
}

namespace fs = std::filesystem;
using vendor::flag_option;

fs::path find_plugin(const ContextOptions& options) {
  if (const std::string path = vendor::text_option(options, "plugin"); !path.empty())
    return fs::absolute(path_of(path));
  if (const std::optional<std::string> path = os::variable("WEFT_TENSORRT_PLUGIN")) return fs::absolute(path_of(*path));
  const std::string plugin_file =
      os::name_here({"libonnxruntime_providers_nv_tensorrt_rtx.so", "onnxruntime_providers_nv_tensorrt_rtx.dll"});
  if (plugin_file.empty()) fail(ErrorKind::unsupported, "TensorRT-RTX is only for Linux and Windows");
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
  for (const os::LibraryName& pattern : {os::LibraryName{"libcudart.so.*", "cudart64_*.dll"},
                                         {"libtensorrt_rtx.so.*", "tensorrt_rtx_*.dll"},
                                         {"libtensorrt_onnxparser_rtx.so.*", "tensorrt_onnxparser_rtx_*.dll"}}) {
    const std::vector<fs::path> files = os::matching_paths(folder, name_here(pattern));
    if (files.empty()) continue;
    const SharedLibrary library({.title = "TensorRT-RTX", .variables = {}, .names = {}, .path = utf8_of(files.back())});
    names += format("{} ", files.back().filename());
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
  if (caches_kernels) settings.emplace_back("nv_runtime_cache_path", utf8_of(folder_for("runtime_cache", "kernels")));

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
