// For each gemm kernel, a layer that it can run. The differential tests and the benchmark of kernels share it.
#pragma once

#include <functional>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "ir/build.h"
#include "ops/block_codes.h"
#include "ops/conversion.h"
#include "ops/convolution.h"

namespace weft::harness {

using MakeTensor = std::function<ir::Value(DataType, const ir::Shape&)>;

// [m, k] by [k, n], where n and k are at least 16. For a depthwise kernel, a filter of k taps over n channels.
inline ir::Value gemm_layer(const cpu::GemmKernel& kernel, int64_t m, int64_t n, int64_t k, const MakeTensor& input,
                            const MakeTensor& constant) {
  if (kernel.form == cpu::GemmForm::depthwise) {
    const ir::Value image = transpose(cast(input(kernel.a, {1, m + k - 1, n}), int32), {0, 2, 1});
    return transpose(ir::apply(ops::Conv2d{.groups = n}, {image, cast(constant(int8, {n, 1, k}), int32)}), {0, 2, 1});
  }
  const ir::Value a = input(kernel.a, {m, k});
  if (kernel.form == cpu::GemmForm::dots) return contract(a, "mk", input(kernel.b, {n, k}), "nk", "mn");
  if (kernel.a == float64) return contract(a, "mk", constant(float64, {k, n}), "kn", "mn");
  if (kernel.a != float32) {
    ir::Contract mixed{{{m, n, k}, 2},
                       ir::loop_map(std::array{0, 2}),
                       ir::loop_map(std::array{2, 1}),
                       {{kernel.accumulator, kernel.accumulator}}};
    return ir::apply(std::move(mixed), {a, constant(kernel.b, {k, n})});
  }
  if (kernel.pairs_terms) {
    const ir::Value seeds = constant(float32, {k, n}) + cast(iota(a.graph(), {k, n}, 0), float32) * 0.77;
    return contract(a, "mk", map(ir::ScalarOp::sin, seeds + 0.1), "kn", "mn");  // Without structure.
  }
  // Vector units round only weights that are compressed.
  const DataType stored = kernel.precision == Precision::bf16 && !kernel.is_matrix_unit() ? float16 : kernel.b;
  if (is_float(stored)) return contract(a, "mk", cast(constant(stored, {k, n}), float32), "kn", "mn");
  if (kernel.quantizes_a) {
    const int bits = bit_width(kernel.b);
    const int64_t count = divide_up(k, 32);
    const ir::Value weights = ir::apply(ops::DequantizeBlocks{bits, k, true},
                                        {constant(uint8, {n, count * 4 * bits}), constant(float16, {n, count})});
    return contract(a, "mk", weights, "nk", "mn");
  }
  const ir::Shape blocks{k % 32 == 0 ? k / 32 : 1, n};
  const ir::Value zeros = fill(a.graph(), Scalar::from_integer(kernel.b, 2), blocks);
  const ir::Value codes = cast(constant(uint8, {k, n}), kernel.b);
  return contract(a, "mk", ir::apply(ops::DequantizeLinear{}, {codes, constant(float32, blocks), zeros}), "kn", "mn");
}

}  // namespace weft::harness
