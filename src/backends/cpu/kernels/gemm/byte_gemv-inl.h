// One row of uint8 by int8 weights, which is bound by reading those, and so takes several panels at once.
#pragma once

#include "backends/cpu/kernels/gemm/dot_product-inl.h"
#include "backends/cpu/kernels/gemm/float-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// `dot(sums, a, b)` is as for int8_gemm().
template <auto dot>
class ByteGemv {
 public:
  static constexpr GemmKernel kernel(std::string_view instructions, CpuFeatures features) {
    GemmKernel kernel = int8_layout(instructions, features);
    kernel.kind = "u8s8_gemv";
    kernel.panels = gemv_panels;
    kernel.cost = [](const GemmKernel& self, const GemmSize& size) {
      return vector_cost<1>(self, size) * (size.m == 1 ? 0.25 : 2);
    };
    kernel.run = run;
    kernel.pack_a = pack_a;
    kernel.packed_bytes = [](const GemmSize& size) { return row_bytes(size.taps, size.k); };
    return kernel;
  }

 private:
  // Zeros fill each tap to whole words, as in B.
  static constexpr int64_t row_bytes(int64_t taps, int64_t k) { return taps * round_up(k, word_bytes); }

  static void pack_a(const GemmBlock& block) {
    auto* packed = reinterpret_cast<uint8_t*>(block.packed_a);
    for (int64_t row = 0; row < block.m; ++row) {
      for (int64_t tap = 0; tap < block.taps; ++tap)
        packed = std::fill_n(std::copy_n(block.row_of_a<uint8_t>(tap, row), block.k, packed),
                             row_bytes(1, block.k) - block.k, 0);
    }
  }

  template <int count, int vectors>
  static HWY_FLATTEN void multiply(const GemmBlock& block, Streams streams) {
    constexpr int lead_bytes = 1024;
    WordAccumulators<count, vectors> tile;
    tile.for_each_row([](Ints* sums, int)
                          HWY_ATTR { WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = hn::Zero(ints); });
    const auto* a = reinterpret_cast<const int32_t*>(block.packed_a);
    const std::byte* b = streams.b;
    for (int64_t left = row_bytes(block.taps, block.k) / word_bytes; left > 0; --left, b += block.ldb * word_bytes) {
      const Ints terms = hn::Set(ints, *a++);
      tile.for_each_row([&](Ints* sums, int stream) HWY_ATTR {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
          const std::byte* weights = b + stream * streams.bytes_apart + v * lanes * word_bytes;
          if (v * lanes % 16 == 0) __builtin_prefetch(weights + lead_bytes);
          sums[v] = dot(sums[v], terms, hn::LoadU(ints, reinterpret_cast<const int32_t*>(weights)));
        }
      });
    }
    tile.write({.c = static_cast<int32_t*>(block.c) + streams.column, .ldc = streams.columns_apart}, 0);
  }

  template <int vectors>
  static void run_panel(const GemmBlock& block) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return run_panel<vectors - 1>(block);
    }
    multiply<1, vectors>(block, {static_cast<const std::byte*>(block.b), 0, 0, 0});
  }

  static void run_row(const GemmBlock& row) {
    run_panels(row, row.panel_stride, multiply<gemv_panels, panel_vectors>, run_panel<panel_vectors>);
  }

  // A row may spill into the next, so each is finished first.
  static void run(const GemmBlock& block) {
    if (block.m == 1) return run_row(block);
    GemmBlock row = block;
    row.m = 1;
    for (int64_t done = 0; done < block.m; ++done, row.packed_a += row_bytes(block.taps, block.k)) {
      row.c = static_cast<int32_t*>(block.c) + done * block.ldc;
      run_row(row);
    }
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
