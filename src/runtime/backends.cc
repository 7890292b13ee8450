#include "runtime/backends.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"
#include "backends/gpu/cuda/device.h"
#include "backends/gpu/opencl/device.h"
#include "backends/reference/backend.h"
#include "base/error.h"

namespace weft::runtime {
namespace {

void check_device(const ContextOptions& options, DeviceType type) {
  if (options.device != DeviceType::any && options.device != type) {
    fail(ErrorKind::unsupported, "it runs on a {}, but the device asked for is {}", type, options.device);
  }
}

void check_host(const ContextOptions& options) {
  check_device(options, DeviceType::cpu);
  if (options.device_index != 0) fail(ErrorKind::unsupported, "there is no cpu {}, only 0", options.device_index);
}

struct Entry {
  std::string_view name;
  std::shared_ptr<Backend> (*make)(const ContextOptions& options);
};

constexpr auto entries = std::to_array<Entry>({
    {"cpu",
     [](const ContextOptions& options) -> std::shared_ptr<Backend> {
       check_host(options);
       return cpu::make_backend(options.threads, options.precision);
     }},
    {"reference",
     [](const ContextOptions& options) -> std::shared_ptr<Backend> {
       check_host(options);
       return reference::make_backend();
     }},
    {"cuda",
     [](const ContextOptions& options) -> std::shared_ptr<Backend> {
       check_device(options, DeviceType::gpu);
       return gpu::make_backend(gpu::cuda::open_device(options.device_index), options.threads);
     }},
    {"opencl",
     [](const ContextOptions& options) -> std::shared_ptr<Backend> {
       return gpu::make_backend(gpu::opencl::open_device(options.device, options.device_index), options.threads);
     }},
});

std::shared_ptr<Backend> make_named(std::string_view name, const ContextOptions& options) {
  const auto* entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == entries.end()) {
    std::vector<std::string> names;
    for (const Entry& known : entries) names.push_back(quote(known.name));
    fail(ErrorKind::unsupported, "there is no backend {}; this build has {}", quote(name), join(names, ", "));
  }
  return with_context([&] { return format("backend {}", quote(name)); }, [&] { return entry->make(options); });
}

// In order of preference.
std::vector<std::string_view> candidates_for(DeviceType device) {
  if (device == DeviceType::gpu) return {"cuda", "opencl"};
  return {device == DeviceType::npu ? "opencl" : "cpu"};
}

}  // namespace

std::shared_ptr<Backend> make_backend(ContextOptions& options) {
  if (options.device_index < 0) {
    fail(ErrorKind::invalid_argument, "device_index is {}, but must be 0 or more", options.device_index);
  }
  if (!options.backend.empty()) return make_named(options.backend, options);
  std::string reasons;
  for (const std::string_view name : candidates_for(options.device)) {
    try {
      std::shared_ptr<Backend> backend = make_named(name, options);
      options.backend = name;
      return backend;
    } catch (const Error& error) {
      reasons += format("\n  {}", error.what());
    }
  }
  fail(ErrorKind::unsupported, "no backend can use the device that was asked for:{}", reasons);
}

}  // namespace weft::runtime
