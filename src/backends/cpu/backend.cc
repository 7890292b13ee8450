#include "backends/cpu/backend.h"

#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/compile/planner.h"
#include "backends/cpu/compile/roll_recurrences.h"
#include "backends/cpu/run/runner.h"
#include "base/error.h"
#include "ir/printer.h"
#include "passes/convolutions.h"
#include "passes/storage_types.h"
#include "plan/folding_limit.h"

namespace weft::cpu {
namespace {

bool packs_factors(const ir::Node& node) {
  return node.as<ir::Contract>() != nullptr || node.as<passes::WeightOnlyContract>() != nullptr ||
         node.as<passes::RotatingContract>() != nullptr;
}

class CpuProgram final : public Program {
 public:
  CpuProgram(Plan plan, Workers& pool) : plan_(std::move(plan)), pool_(pool) {}

  std::unique_ptr<Instance> instantiate() const override { return std::make_unique<Runner>(plan_, pool_); }

 private:
  Plan plan_;
  Workers& pool_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<Workers> pool, Choices choices, const Kernels& kernels)
      : pool_(std::move(pool)), choices_(std::move(choices)), kernels_(kernels) {}

  bool runs_whole(const ir::Node& node) const override { return stays_rolled(node); }

  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& cache) override {
    roll_recurrences(*graph, *this, cache);
    prepare(*graph, kernels_, choices_);
    if (ir::Report* report = graph->report()) report->ir = print(*graph);
    plan::check_folding(*graph, packs_factors);
    const auto compute = [this](ir::Value value, const KnownValues& known) { return fold(value, known); };
    Constants constants(cache, compute, *pool_);
    return std::make_unique<CpuProgram>(make_plan(graph->outputs(), kernels_, choices_, constants), *pool_);
  }

 private:
  // The engine computes its own constants, as fast as anything else.
  Constant fold(ir::Value value, const KnownValues& known) {
    ConstantCache temporaries;
    ConstantCache::Lease lease(temporaries);
    Constants constants(lease, known);
    // Strictly, since contexts of every precision share the result.
    const Plan plan = make_plan(std::array{value}, kernels_, {}, constants);
    Memory result(product(value.shape()).example() * element_size(value.type()));
    Runner runner(plan, *pool_);
    const ir::Sizes static_sizes;
    runner.bind(static_sizes);
    runner.run({{}, std::array<void*, 1>{result.data()}});
    for (const Storage& storage : plan.storages) {
      if (storage.data) storage.data->evict();
    }
    return as_bytes(std::move(result));
  }

  std::shared_ptr<Workers> pool_;
  Choices choices_;
  const Kernels& kernels_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::shared_ptr<Workers> pool, Precision precision, const Kernels& kernels,
                                      std::vector<std::string> skipped) {
  for (const std::string& name : skipped) {
    if (std::ranges::count(optional_rewrites(), name) > 0) continue;
    fail(ErrorKind::invalid_argument, "there is no rewrite {} to skip; there are {}", quote(name),
         join(optional_rewrites(), ", "));
  }
  return std::make_unique<CpuBackend>(std::move(pool), Choices{precision, std::move(skipped)}, kernels);
}

}  // namespace weft::cpu
