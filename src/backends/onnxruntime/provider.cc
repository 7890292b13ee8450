#include "backends/onnxruntime/provider.h"

#include <algorithm>
#include <span>

#include "base/disk_cache.h"
#include "base/error.h"
#include "base/file.h"
#include "base/format.h"

namespace weft::onnxruntime {
namespace {

namespace fs = std::filesystem;

// A name beside `entry` that is this call's alone and has no file yet, since the runtime will not write over one.
struct Scratch {
  explicit Scratch(const fs::path& entry) : claim(entry, os::Readers::owner) {}
  ~Scratch() {
    std::error_code absent;
    fs::remove(path, absent);
  }

  Replacement claim;
  fs::path path = fs::path(claim.draft()) += ".onnx";
};

constexpr std::string_view cuda_name = "CUDAExecutionProvider";
constexpr std::string_view coreml_name = "CoreMLExecutionProvider";
constexpr std::string_view cann_name = "CANNExecutionProvider";

std::vector<std::string> built_in_providers(const Api& api) {
  char** names = nullptr;
  int count = 0;
  api.check(api.GetAvailableProviders(&names, &count), "list its providers");
  std::vector<std::string> providers(names, names + count);
  api.check(api.ReleaseAvailableProviders(names, count), "list its providers");
  return providers;
}

// The older providers each have an object for their options, and four functions of their own.
struct OwnFunctions {
  const char* action;
  Status (*create)(Handle*);
  Status (*update)(Handle, Texts, Texts, size_t);
  Status (*append)(Handle, Handle);
  void (*release)(Handle);
};

auto appender(const Api& api, OwnFunctions functions, Settings settings) {
  return [&api, functions, settings = std::move(settings)](Handle session_options) {
    const Owned own = api.create(functions.action, functions.release, functions.create);
    const auto [keys, values] = SettingLists(settings);
    api.check(functions.update(own.get(), keys.data(), values.data(), keys.size()), functions.action);
    api.check(functions.append(session_options, own.get()), functions.action);
  };
}

Provider cuda_provider(const Api& api, int index) {
  const OwnFunctions functions{"use CUDA", api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                               api.SessionOptionsAppendExecutionProvider_CUDA_V2, api.ReleaseCUDAProviderOptions};
  // TF32 keeps only ten bits of a float32 factor.
  return {.device = describe_device(DeviceType::gpu, index, cuda_name),
          .append = appender(api, functions, {{"device_id", std::to_string(index)}, {"use_tf32", "0"}}),
          .needs_probe = true};
}

// A build without the provider says so as soon as it is asked for.
Provider checked(const Api& api, Provider provider, std::string_view advice) {
  try {
    provider.append(api.create("make options", api.ReleaseSessionOptions, api.CreateSessionOptions).get());
  } catch (const Error& error) {
    fail(error.kind(), "{} ({})", error.what(), advice);
  }
  return provider;
}

}  // namespace

SettingLists::SettingLists(const Settings& settings) {
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value.c_str());
  }
}

std::vector<ListedDevice> list_devices(const Api& api, DeviceType type) {
  const int hardware_type = type == DeviceType::gpu ? 1 : (type == DeviceType::npu ? 2 : 0);
  const Handle* all = nullptr;
  size_t count = 0;
  api.check(api.GetEpDevices(api.environment, &all, &count), "list its devices");
  std::vector<ListedDevice> devices;
  for (Handle device : std::span(all, count)) {
    Handle hardware = api.EpDevice_Device(device);
    if (api.HardwareDevice_Type(hardware) != hardware_type) continue;
    devices.push_back({device, api.EpDevice_EpName(device), api.HardwareDevice_DeviceId(hardware)});
  }
  return devices;
}

void append_device(const Api& api, Handle session_options, const ListedDevice& device, const Settings& settings) {
  const auto [keys, values] = SettingLists(settings);
  api.check(api.SessionOptionsAppendExecutionProvider_V2(session_options, api.environment, &device.handle, 1,
                                                         keys.data(), values.data(), keys.size()),
            "use the device");
}

std::string describe_device(DeviceType type, int index, std::string_view provider) {
  return format("{} {} ({})", type, index, provider);
}

vendor::Owned EngineCache::open(const onnx::Encoded& model, FunctionRef<vendor::Owned(std::string_view)> load,
                                FunctionRef<vendor::Owned(const fs::path&)> build) const {
  CacheKey key{compiler, model.model};
  for (const onnx::ExternalTensor& tensor : model.external)
    key.emplace_back(reinterpret_cast<const char*>(tensor.data.bytes().data()), tensor.data.bytes().size());
  const fs::path path = cache_entry_path(folder, key);
  try {
    return load(CacheEntry(path, key).value());
  } catch (const Error& error) {
    if (fails_on_miss)
      fail(ErrorKind::unsupported, "fail_on_cache_miss is set, and the cache has no engine for this graph: {}",
           error.what());
  }
  const Scratch context_model(path);
  vendor::Owned session = build(context_model.path);
  // The runtime writes no file if the provider has taken no node, and then nothing was compiled.
  write_cache_entry(path, key, fs::exists(context_model.path) ? FileSnapshot(context_model.path).text() : model.model);
  return session;
}

Provider provider_for_device(const Api& api, const ContextOptions& options) {
  const DeviceType type = options.device;
  const int index = options.device_index;
  if (type == DeviceType::any || type == DeviceType::cpu) return {};
  const std::vector<std::string> built_in = built_in_providers(api);
  if (type == DeviceType::gpu && std::ranges::count(built_in, cuda_name) > 0) return cuda_provider(api, index);

  std::vector<ListedDevice> devices = list_devices(api, type);
  // TensorRT's plugin appears in this list once the tensorrt backend has loaded it, and would shift the indices.
  std::erase_if(devices, [](const ListedDevice& device) { return device.provider == tensorrt_name; });
  if (index >= std::ssize(devices)) {
    fail(ErrorKind::unsupported, "ONNX Runtime {} has no {} {}, with {}; install a build of it for your device",
         api.version, type, index, join(built_in, ", "));
  }
  return {.device = describe_device(type, index, devices[index].provider),
          .append = [&api, device = devices[index]](Handle to) { append_device(api, to, device, {}); },
          .takes_dynamic_shapes = type == DeviceType::gpu};
}

Provider coreml_provider(const Api& api, const ContextOptions& options) {
  constexpr std::array units{"ALL", "CPUOnly", "CPUAndGPU", "CPUAndNeuralEngine"};  // By DeviceType.
  const char* chosen = units.at(static_cast<size_t>(options.device));
  // Its cache is left off, since that cannot tell one model in memory from another.
  const Settings settings{{"ModelFormat", "MLProgram"}, {"MLComputeUnits", chosen}, {"RequireStaticInputShapes", "1"}};
  const auto append = [&api, settings](Handle to) {
    const auto [keys, values] = SettingLists(settings);
    api.check(api.SessionOptionsAppendExecutionProvider(to, "CoreML", keys.data(), values.data(), keys.size()),
              "use Core ML");
  };
  return checked(api,
                 {.device = format("{} ({})", chosen, coreml_name), .append = append, .takes_dynamic_shapes = false},
                 "the Python package onnxruntime has it on macOS");
}

Provider cann_provider(const Api& api, const ContextOptions& options) {
  const OwnFunctions functions{"use CANN", api.CreateCANNProviderOptions, api.UpdateCANNProviderOptions,
                               api.SessionOptionsAppendExecutionProvider_CANN, api.ReleaseCANNProviderOptions};
  // By default it computes in float16, and leaves files in the working folder.
  const Settings settings{{"device_id", std::to_string(options.device_index)},
                          {"precision_mode", "must_keep_origin_dtype"},
                          {"dump_om_model", "0"}};
  return checked(api,
                 {.device = describe_device(DeviceType::npu, options.device_index, cann_name),
                  .append = appender(api, functions, settings),
                  .takes_dynamic_shapes = false,
                  .needs_probe = true},
                 "install Huawei's Ascend toolkit and a build for it, such as the Python package onnxruntime-cann");
}

}  // namespace weft::onnxruntime
