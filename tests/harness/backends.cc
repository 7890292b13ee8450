#include "harness/backends.h"

#include <cstdlib>

#include "api/state.h"
#include "backends/cpu/backend.h"
#include "backends/gpu/cuda/device.h"
#include "backends/gpu/opencl/device.h"
#include "base/format.h"
#include "harness/altered_device.h"

namespace weft::harness {
namespace {

std::string engine_name(const cpu::Kernels& kernels) { return format("cpu_{}", kernels.name); }

}  // namespace

std::string chosen_backend() {
  const char* name = std::getenv("WEFT_TEST_BACKEND");
  return name != nullptr ? name : "";
}

gpu::Device& open_device(const std::string& backend) {
  return backend == "cuda" ? gpu::cuda::open_device(0) : gpu::opencl::open_device(DeviceType::any, 0);
}

std::vector<std::string> backends() {
  if (!chosen_backend().empty()) return {chosen_backend()};
  return {"reference", "cpu"};
}

std::vector<std::string> engines() {
  std::vector<std::string> names = backends();
  if (std::erase(names, "cpu") == 0) return names;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) names.push_back(engine_name(*kernels));
  return names;
}

Context make_context(const std::string& name) {
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    if (name != engine_name(*kernels)) continue;
    Context context({.backend = "cpu"});
    Access::state(context)->backend =
        cpu::make_backend(std::make_shared<Workers>(context.threads()), Precision::standard, *kernels);
    return context;
  }
  return Context({.backend = name});
}

}  // namespace weft::harness
