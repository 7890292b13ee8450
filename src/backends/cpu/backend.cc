#include "backends/cpu/backend.h"

#include "backends/cpu/byte_contract.h"
#include "backends/cpu/finished_contract.h"
#include "backends/cpu/planner.h"
#include "backends/cpu/runner.h"
#include "ir/verifier.h"
#include "rewrites/maps.h"
#include "rewrites/narrowing.h"

namespace weft::cpu {
namespace {

void prepare(ir::Graph& graph) {
  using namespace rewrites;
  ir::lower(graph, runs_whole);
  ir::rewrite(graph, std::array{isolate_padding, widen_combinations, expand_winners, inline_numbers, reduce_strength});
  ir::verify(graph);
  // Contractions take their share of the maps while each is still one operation.
  ir::rewrite(graph, std::array{finish_contracts, contract_bytes});
  ir::rewrite(graph, std::array{fuse_maps, delay_reshapes});
}

class CpuProgram final : public Program {
 public:
  CpuProgram(Plan plan, ThreadPool& pool) : plan_(std::move(plan)), pool_(pool) {}

  std::unique_ptr<Instance> instantiate() const override { return std::make_unique<Runner>(plan_, pool_); }

 private:
  Plan plan_;
  ThreadPool& pool_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, Precision precision, const Kernels& kernels)
      : pool_(threads), precision_(precision), kernels_(kernels) {}

  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& cache) override {
    prepare(*graph);
    Constants constants(cache, [this](ir::Value value, const KnownValues& known) { return fold(value, known); });
    return std::make_unique<CpuProgram>(make_plan(graph->outputs(), kernels_, precision_, constants), pool_);
  }

 private:
  // The engine computes its own constants, as fast as anything else.
  Constant fold(ir::Value value, const KnownValues& known) {
    ConstantCache temporaries;
    ConstantCache::Lease lease(temporaries);
    Constants constants(lease, known);
    // Strictly, since contexts of every precision share the result.
    const Plan plan = make_plan(std::array{value}, kernels_, Precision::strict, constants);
    Memory result(product(value.shape()).example() * element_size(value.type()));
    Runner runner(plan, pool_);
    runner.bind(Binder{kernels_, nullptr, pool_.threads()});
    runner.run({{}, std::array<void*, 1>{result.data()}});
    for (const Storage& storage : plan.storages) {
      if (storage.data) storage.data->evict();
    }
    return as_bytes(std::move(result));
  }

  ThreadPool pool_;
  Precision precision_;
  const Kernels& kernels_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads, Precision precision, const Kernels& kernels) {
  return std::make_unique<CpuBackend>(threads, precision, kernels);
}

}  // namespace weft::cpu
