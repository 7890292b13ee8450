// Joins each instruction set's table to the gemm kernels that suit it. Highway's own dispatch would have to be linked,
// and takes milliseconds to start.
#include <algorithm>
#include <deque>
#include <ranges>
#include <vector>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "base/error.h"

namespace weft::cpu {
namespace {

std::vector<const GemmKernel*> gemms_for(const CpuInfo& cpu) {
  std::vector<const GemmKernel*> gemms;
  for (const GemmKernels file : {
#define WEFT_GEMM_KERNELS(file) file##_gemm,
#include "backends/cpu/kernels/gemm/list.inc"
#undef WEFT_GEMM_KERNELS
       }) {
    for (const GemmKernel& kernel : file) {
      if (cpu.has(kernel.features)) gemms.push_back(&kernel);
    }
  }
  return gemms;
}

struct InstructionSets {
  InstructionSets() {
    using namespace feature;
#ifdef __x86_64__
    if constexpr (WEFT_WITH_AVX512) {
      add("amx", avx512_kernels, amx, 0);
      add("avx512", avx512_kernels, avx512, amx);
    }
    if constexpr (WEFT_WITH_AVX2)
      add("avx2", avx2_kernels, avx2, amx | avx512 | avx512_vnni | avx512_bf16 | spare_adders);
    if constexpr (WEFT_WITH_SSE4) add("sse4", sse4_kernels, sse4, ~sse4);
#elif defined(__aarch64__)
    add("neon", neon_kernels, neon, 0);
#endif
    if constexpr (WEFT_WITH_PORTABLE) add("portable", portable_kernels, 0, ~CpuFeatures{0});
    if (supported.empty()) fail(ErrorKind::unsupported, "weft was built without kernels for this processor");

    // Each kernel is forced in the narrowest table that has it, whose weights are laid out as it needs.
    const auto widest_last = std::views::reverse(tables);
    for (const GemmKernel* kernel : supported.front()->gemms) {
      const auto has_it = [&](const Kernels& table) { return table.cpu.has(kernel->features); };
      forced.emplace_back(*std::ranges::find_if(widest_last, has_it)).forced_gemm = kernel;
    }
  }

  void add(std::string_view name, const Kernels& base, CpuFeatures needed, CpuFeatures hidden) {
    if (!host_cpu().has(needed)) return;
    Kernels& table = tables.emplace_back(base);
    table.name = name;
    table.cpu = {host_cpu().features & ~hidden, host_cpu().caches};
    table.gemms = lists.emplace_back(gemms_for(table.cpu));
    table.float_gemm = *std::ranges::find(table.gemms, "f32_gemm", &GemmKernel::kind);
    supported.push_back(&table);
  }

  std::deque<std::vector<const GemmKernel*>> lists;
  std::deque<Kernels> tables;
  std::vector<const Kernels*> supported;
  std::vector<Kernels> forced;
};

const InstructionSets& instruction_sets() {
  static const InstructionSets sets;
  return sets;
}

}  // namespace

std::span<const Kernels* const> supported_kernels() { return instruction_sets().supported; }
std::span<const Kernels> forced_gemm_kernels() { return instruction_sets().forced; }

}  // namespace weft::cpu
