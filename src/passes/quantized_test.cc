#include "passes/quantized.h"

#include "harness/pass.h"
#include "ops/conversion.h"

namespace weft::passes {
namespace {

using ir::Value;

struct Quantized : harness::PassTest {
  Value dequantized(DataType type, const std::vector<int64_t>& scales) {
    const Value zero = fill(graph, Scalar::from_integer(type, 0), {scales.begin(), scales.end()});
    return ir::apply(ops::DequantizeLinear{}, {input(type, {2, 2}), constant(float32, scales), zero});
  }
};

TEST_F(Quantized, AZeroPointBecomesPaddingAndACorrection) {
  const Value a = pad(cast(input(uint8, {2}), int32) - 3.0, {1}, {0}, Scalar::from_integer(int32, 0));
  expect_rewrite({contract(a, "k", cast(input(int8, {3}), int32), "k", "")}, {contract_bytes}, R"(
      %1 = map(%0) {int32(x0)} : int32[2]
      %2 = map(%1) {sub(x0, 3:int32)} : int32[2]
      %3 = view(%2) {(d0 + -1) else 0} : int32[3]
      %5 = map(%4) {int32(x0)} : int32[3]
      %6 = contract(%3, %5) {(d0) * (d0) over [3]} : int32[]
      return %6)",
                 R"(
      %1 = view(%0) {(d0 + -1) else 3} : uint8[3]
      %3 = contract(%1, %2) {(d0) * (d0) over [3] in int32} : int32[]
      %4 = map(%2) {int32(x0)} : int32[3]
      %5 = reduce(%4) {sum (d0) over [3]} : int32[]
      %6 = map(%5) {mul(x0, 3:int32)} : int32[]
      %7 = map(%3, %6) {sub(x0, x1)} : int32[]
      return %7)");
}

TEST_F(Quantized, ScalesMoveBehindTheSums) {
  const Value a = dequantized(uint8, {1, 1});
  expect_rewrite({contract(a, "mk", dequantized(int8, {1, 2}), "kn", "mn")}, {contract_dequantized}, "", R"(
      %2 = contract(%0, %1) {(d0, d2) * (d2, d1) over [2] in int32} : int32[2,2]
      %3 = map(%2) {float32(x0)} : float32[2,2]
      %4 = literal {2} : float32[1,1]
      %5 = view(%4) {(0, 0)} : float32[1,2]
      %6 = literal {-1, -3} : float32[1,2]
      %7 = view(%6) {(0, d1)} : float32[1,2]
      %8 = map(%5, %7) {mul(x0, x1)} : float32[1,2]
      %9 = view(%8) {(0, d1)} : float32[2,2]
      %10 = map(%3, %9) {mul(x0, x1)} : float32[2,2]
      return %10)");
}

TEST_F(Quantized, DeclinesAScaleForEachTerm) {
  expect_unchanged({contract(dequantized(uint8, {1, 2}), "mk", dequantized(int8, {1, 1}), "kn", "mn")},
                   {contract_dequantized}, "a scale varies along the summed axes");
}

}  // namespace
}  // namespace weft::passes
