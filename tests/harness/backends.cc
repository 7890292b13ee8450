#include "harness/backends.h"

#include "api/state.h"
#include "backends/cpu/backend.h"
#include "base/format.h"

namespace weft::harness {
namespace {

std::string engine_name(const cpu::Kernels& kernels) { return format("cpu_{}", kernels.name); }

}  // namespace

std::vector<std::string> engines() {
  std::vector<std::string> names = backends();
  std::erase(names, "cpu");
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) names.push_back(engine_name(*kernels));
  return names;
}

Context make_context(const std::string& name) {
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    if (name != engine_name(*kernels)) continue;
    Context context({.backend = "cpu"});
    Access::state(context)->backend = cpu::make_backend(context.threads(), Precision::standard, *kernels);
    return context;
  }
  return Context({.backend = name});
}

}  // namespace weft::harness
