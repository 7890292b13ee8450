#include "runtime/backends.h"

#include <algorithm>
#include <functional>
#include <sstream>

#include "backends/cpu/backend.h"
#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/gpu/backend.h"
#include "backends/gpu/cuda/device.h"
#include "backends/gpu/opencl/device.h"
#include "backends/litert/backend.h"
#include "backends/onnxruntime/backend.h"
#include "backends/reference/backend.h"
#include "backends/vendor/backend.h"
#include "base/error.h"

namespace weft::runtime {
namespace {

using Devices = std::vector<DeviceType>;
using Made = std::shared_ptr<Backend>;

struct Request : ContextOptions {
  ThreadPool thread_pool{};
};

struct Entry {
  std::string_view name;
  std::function<Made(const Request&)> make;
  Devices devices;
  Devices numbered{};                       // Those of which it may have more than one.
  std::vector<std::string_view> options{};  // Besides "strict".
  bool is_only_by_name = false;
};

template <onnxruntime::ChooseProvider choose>
Made on_onnxruntime(const ContextOptions& options) {
  return onnxruntime::make_backend(options, choose);
}

const cpu::Kernels& kernels_named(const std::string& name) {
  std::vector<std::string_view> names;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    if (name.empty() || kernels->name == name) return *kernels;
    names.push_back(kernels->name);
  }
  fail(ErrorKind::unsupported, "there is no instruction set {} here; there are {}", quote(name), join(names, ", "));
}

const cpu::Kernels& kernels_forcing(const std::string& gemm) {
  std::vector<std::string> names;
  for (const cpu::Kernels& kernels : cpu::forced_gemm_kernels()) {
    if (names.emplace_back(kernels.forced_gemm->name()) == gemm) return kernels;
  }
  fail(ErrorKind::unsupported, "there is no gemm kernel {} here; there are {}", quote(gemm), join(names, ", "));
}

Made make_cpu(const Request& options) {
  std::vector<std::string> skipped;
  std::istringstream names(vendor::text_option(options, "skip_rewrites"));
  for (std::string name; std::getline(names, name, ',');) skipped.push_back(name);
  const std::string gemm = vendor::text_option(options, "gemm_kernel");
  const std::string instruction_set = vendor::text_option(options, "instruction_set");
  if (!gemm.empty() && !instruction_set.empty())
    fail(ErrorKind::invalid_argument, "gemm_kernel {} has its own instruction_set; give only one of the two",
         quote(gemm));
  return cpu::make_backend(
      options.thread_pool ? ThreadPool::State::of(options.thread_pool) : std::make_shared<Workers>(options.threads),
      options.precision, gemm.empty() ? kernels_named(instruction_set) : kernels_forcing(gemm), std::move(skipped));
}

Made make_reference(const ContextOptions&) { return reference::make_backend(); }
Made make_litert(const ContextOptions& options) { return litert::make_backend(options); }

Made make_cuda(const ContextOptions& options) {
  return gpu::make_backend(gpu::cuda::open_device(options.device_index), {options.threads, options.precision});
}

Made make_opencl(const ContextOptions& options) {
  return gpu::make_backend(gpu::opencl::open_device(options.device, options.device_index),
                           {options.threads, options.precision});
}

// Those of this build, in order of preference.
std::vector<Entry> list_entries() {
  using enum DeviceType;
  std::vector<Entry> table{{"cpu", make_cpu, {cpu}, {}, {"gemm_kernel", "instruction_set", "skip_rewrites"}},
                           {.name = "reference", .make = make_reference, .devices = {cpu}, .is_only_by_name = true}};
  if constexpr (WEFT_WITH_CUDA) table.push_back({"cuda", make_cuda, {gpu}, {any, gpu}});
  if constexpr (WEFT_WITH_OPENCL) table.push_back({"opencl", make_opencl, {cpu, gpu, npu}, {any, cpu, gpu, npu}});
  if constexpr (WEFT_WITH_TENSORRT) {
    table.push_back({"tensorrt",
                     on_onnxruntime<onnxruntime::tensorrt_provider>,
                     {gpu},
                     {any, gpu},
                     {"library", "plugin", "engine_caching", "runtime_cache", "fail_on_cache_miss", "cuda_graphs"}});
  }
  if constexpr (WEFT_WITH_COREML)
    table.push_back({"coreml", on_onnxruntime<onnxruntime::coreml_provider>, {cpu, gpu, npu}, {}, {"library"}});
  if constexpr (WEFT_WITH_LITERT) table.push_back({"litert", make_litert, {cpu, gpu, npu}, {}, {"library"}});
  if constexpr (WEFT_WITH_ONNXRUNTIME) {
    table.push_back(
        {"onnxruntime", on_onnxruntime<onnxruntime::provider_for_device>, {cpu, gpu, npu}, {gpu, npu}, {"library"}});
  }
  if constexpr (WEFT_WITH_CANN)
    table.push_back({"cann", on_onnxruntime<onnxruntime::cann_provider>, {npu}, {any, npu}, {"library"}, true});
  return table;
}

const std::vector<Entry>& entries() {
  static const std::vector<Entry> table = list_entries();
  return table;
}

const Entry& find_entry(std::string_view name) {
  const auto entry = std::ranges::find(entries(), name, &Entry::name);
  if (entry == entries().end()) {
    std::vector<std::string> names;
    for (const Entry& known : entries()) names.push_back(quote(known.name));
    fail(ErrorKind::unsupported, "there is no backend {}; this build has {}", quote(name), join(names, ", "));
  }
  return *entry;
}

void check_options(const ContextOptions& options) {
  if (options.device_index < 0) {
    fail(ErrorKind::invalid_argument, "device_index is {}, but must be 0 or more", options.device_index);
  }
  const bool is_named = !options.backend.empty();
  std::vector<std::string_view> known{"strict"};
  for (const Entry& entry : is_named ? std::span(&find_entry(options.backend), 1) : std::span(entries())) {
    known.insert(known.end(), entry.options.begin(), entry.options.end());
  }
  for (const auto& [name, value] : options.backend_options) {
    if (std::ranges::count(known, name) > 0) continue;
    if (!is_named) fail(ErrorKind::invalid_argument, "no backend has an option {}", quote(name));
    fail(ErrorKind::invalid_argument, "backend {} has no option {}; it has {}", quote(options.backend), quote(name),
         join(known, ", "));
  }
  vendor::flag_option(options, "strict", false);
}

// In order of preference.
Devices wanted_devices(const ContextOptions& options) {
  using enum DeviceType;
  if (options.device != any) return {options.device};
  if (!options.accelerated) return {cpu};
  if (options.power_preference == PowerPreference::high_performance) return {gpu, npu, cpu};
  if (options.power_preference == PowerPreference::low_power) return {npu, cpu};
  return {options.backend.empty() ? cpu : any};
}

bool may_serve(const Entry& entry, DeviceType device, const ContextOptions& options) {
  if (device != DeviceType::any && std::ranges::count(entry.devices, device) == 0) return false;
  if (!options.backend.empty()) return entry.name == options.backend;
  // On a CPU, nothing is preferred to weft's own engine.
  return device == DeviceType::cpu ? entry.name == "cpu" : !entry.is_only_by_name;
}

Made make_on(const Entry& entry, DeviceType device, Request options) {
  options.backend = entry.name;
  options.device = device;
  if (options.device_index != 0 && std::ranges::count(entry.numbered, device) == 0) {
    fail(ErrorKind::unsupported, "there is no {} {}, only 0",
         device == DeviceType::any ? entry.devices.front() : device, options.device_index);
  }
  return entry.make(options);
}

}  // namespace

std::vector<std::string_view> backend_names() {
  std::vector<std::string_view> names;
  for (const Entry& entry : entries()) names.push_back(entry.name);
  return names;
}

std::vector<std::string_view> optional_rewrites(std::string_view backend) {
  if (backend != "cpu") return {};
  return {cpu::optional_rewrites().begin(), cpu::optional_rewrites().end()};
}

bool survives_fork(const ContextOptions& options, std::string_view device) {
  return options.backend == "cpu" || options.backend == "reference" || (device == "cpu" && options.threads == 1);
}

std::vector<std::string> working_devices(std::string_view backend) {
  const Entry& entry = find_entry(backend);
  // Asking must make no folders. Backends that have no such caches ignore these.
  const ContextOptions options{.threads = 1,
                               .backend_options = {{"engine_caching", "false"}, {"runtime_cache", "false"}}};
  std::vector<std::string> devices{make_on(entry, DeviceType::any, {options})->device()};
  if (entry.devices.size() == 1) return devices;
  for (const DeviceType type : entry.devices) {
    try {
      const std::string device = make_on(entry, type, {options})->device();
      if (std::ranges::count(devices, device) == 0) devices.push_back(device);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): few backends have every type of device.
    }
  }
  return devices;
}

std::shared_ptr<Backend> make_backend(ContextOptions& options, const ThreadPool& pool) {
  check_options(options);
  const Devices wanted = wanted_devices(options);
  std::vector<std::string> reasons;
  for (const DeviceType device : wanted) {
    for (const Entry& entry : entries()) {
      if (!may_serve(entry, device, options)) continue;
      try {
        Made backend = make_on(entry, device, {options, pool});
        options.backend = entry.name;
        return backend;
      } catch (const Error& error) {
        const std::string reason = format("backend {}: {}", quote(entry.name), error.what());
        if (!options.backend.empty() && error.kind() != ErrorKind::unsupported) throw Error(error.kind(), reason);
        if (std::ranges::count(reasons, reason) == 0) reasons.push_back(reason);
      }
    }
  }
  if (reasons.empty() && options.backend.empty())
    fail(ErrorKind::unsupported, "this build has no backend for a {}", join(wanted, " or "));
  if (reasons.empty()) {
    fail(ErrorKind::unsupported, "backend {}: it runs only on {}, but the device asked for is {}",
         quote(options.backend), find_entry(options.backend).devices.front(), join(wanted, " or "));
  }
  if (reasons.size() == 1) throw Error(ErrorKind::unsupported, reasons.front());
  fail(ErrorKind::unsupported, "no backend can use the device that was asked for:\n  {}", join(reasons, "\n  "));
}

}  // namespace weft::runtime
