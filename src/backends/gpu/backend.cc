#include "backends/gpu/backend.h"

#include <algorithm>

#include "backends/gpu/buffer.h"
#include "backends/gpu/constants.h"
#include "backends/gpu/planner.h"
#include "backends/gpu/runner.h"
#include "base/error.h"
#include "ir/verifier.h"
#include "passes/common_subexpressions.h"
#include "passes/maps.h"
#include "passes/narrowing.h"
#include "passes/views.h"
#include "plan/folding_limit.h"

namespace weft::gpu {
namespace {

void prepare(ir::Graph& graph) {
  using namespace passes;
  ir::lower(graph, runs_whole);
  ir::rewrite(graph, std::array{widen_combinations, expand_argmax, canonicalize, inline_numbers, reduce_strength});
  merge_common_subexpressions(graph);
  ir::verify(graph);
  ir::rewrite(graph, std::array{fuse_maps});
}

void check_types(const Plan& plan, const Device& device) {
  if (device.traits().has_float64) return;
  const auto needs_float64 = [](const Formula& formula) {
    return std::ranges::count(formula.expression.instructions(), float64, &ir::Instruction::type) > 0;
  };
  for (const std::vector<Step>* steps : {&plan.setup, &plan.steps}) {
    for (const Step& step : *steps) {
      if (!needs_float64(step.epilogue) && std::ranges::none_of(step.terms, needs_float64)) continue;
      fail(ErrorKind::unsupported, "{} needs float64, which {} lacks; use float32, or another device",
           ir::describe_call(step.label.empty() ? "the graph" : "node", step.label), device.name());
    }
  }
}

class GpuProgram final : public Program {
 public:
  GpuProgram(Plan plan, KernelCache& kernels, ConstantCache::Lease& constants)
      : plan_(std::move(plan)),
        device_(kernels.device()),
        constants_(place_constants(plan_, kernels, constants)),
        launcher_(plan_.steps, plan_.storages, kernels, false) {}

  std::unique_ptr<Instance> instantiate() const override {
    return std::make_unique<Runner>(plan_, launcher_, device_, constants_);
  }

 private:
  Plan plan_;
  Device& device_;
  std::vector<Address> constants_;
  mutable Launcher launcher_;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(Device& device, int threads) : kernels_(device, threads) {}

  std::string device() const override { return kernels_.device().name(); }

  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    return std::make_unique<DeviceBuffer>(kernels_.device(), bytes);
  }

  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& constants) override {
    prepare(*graph);
    plan::check_folding(*graph);
    Plan plan = make_plan(*graph);
    check_types(plan, kernels_.device());
    return std::make_unique<GpuProgram>(std::move(plan), kernels_, constants);
  }

 private:
  KernelCache kernels_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Device& device, int threads) {
  return std::make_unique<GpuBackend>(device, threads);
}

}  // namespace weft::gpu
