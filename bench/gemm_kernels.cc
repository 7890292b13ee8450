// Times each gemm kernel that this processor can run, through the driver, on one thread. Google Benchmark's options
// choose among them: --benchmark_filter=int8_gemm
#include <benchmark/benchmark.h>

#include <random>

#include "backends/cpu/backend.h"
#include "base/format.h"
#include "harness/gemm_layer.h"
#include "ir/tape.h"

namespace weft {
namespace {

Memory random_elements(DataType type, const ir::Shape& shape) {
  Memory memory(product(shape).example() * element_size(type));
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): every run times the same data.
  for (size_t at = 0; at < memory.size(); at += element_size(type))
    Scalar::from_integer(type, static_cast<int64_t>(random() % 15) + 1).store(memory.data() + at);
  return memory;
}

void time_kernel(benchmark::State& state, const cpu::Kernels* kernels) {
  const cpu::GemmKernel& kernel = *kernels->forced_gemm;
  const int64_t m = state.range(0);
  const int64_t n = state.range(1);
  const int64_t k = state.range(2);

  auto graph = std::make_unique<ir::Graph>();
  std::vector<Memory> inputs;
  std::vector<const void*> addresses;
  const auto input = [&](DataType type, const ir::Shape& shape) {
    addresses.push_back(inputs.emplace_back(random_elements(type, shape)).data());
    return graph->add_input({type, shape});
  };
  const auto constant = [&](DataType type, const ir::Shape& shape) {
    return literal(*graph, {{type, ir::Sizes()(shape)}, random_elements(type, shape)});
  };
  graph->set_outputs({harness::gemm_layer(kernel, m, n, k, input, constant)});
  const Memory result(m * n * element_size(kernel.accumulator));

  ConstantCache cache;
  ConstantCache::Lease constants(cache);
  const std::unique_ptr<Backend> backend =
      cpu::make_backend(std::make_shared<Workers>(1),
                        kernel.precision == Precision::bf16 ? Precision::bf16 : Precision::standard, *kernels);
  const std::unique_ptr<Program> program = backend->compile(std::move(graph), constants);
  const std::unique_ptr<Instance> instance = program->instantiate();
  const ir::Sizes sizes;
  instance->bind(sizes);
  if (instance->describe().find(kernel.name()) == std::string::npos) return state.SkipWithError("another kernel ran");

  const std::array<void*, 1> outputs{result.data()};
  while (state.KeepRunning()) instance->run({addresses, outputs});
  state.counters["ops"] = {2.0 * static_cast<double>(m * n * k), benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  using namespace weft;
  for (const cpu::Kernels& kernels : cpu::forced_gemm_kernels()) {
    const cpu::GemmKernel& kernel = *kernels.forced_gemm;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library's registry owns it.
    auto* cases = benchmark::RegisterBenchmark(kernel.name().c_str(), time_kernel, &kernels);
    cases->ArgNames({"M", "N", "K"})->Unit(benchmark::kMicrosecond);
    if (kernel.form == cpu::GemmForm::depthwise) {
      cases->Args({3136, 96, 9});
    } else if (kernel.mr <= 3) {
      cases->Args({1, 512, 512})->Args({1, 4096, 4096})->Args({3, 4096, 4096});
    } else {
      cases->Args({128, 768, 768})->Args({3136, 96, 32})->Args({49, 512, 4608});
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
