#include "passes/storage_types.h"

#include "harness/pass.h"
#include "ops/conversion.h"

namespace weft::passes {
namespace {

class ChooseStorageTypes : public harness::PassTest {
 protected:
  ir::Value times(ir::Value weights) { return contract(input(float32, {2, 16}), "mk", weights, "kn", "mn"); }
  ir::Value quantized(int64_t blocks) {
    return ir::apply(ops::DequantizeLinear{}, {constant(int4, {16, 16}), constant(float32, {blocks, 16}),
                                               fill(graph, Scalar::from_integer(int4, 1), {blocks, 16})});
  }
};

TEST_F(ChooseStorageTypes, MovesCastsIntoTheContraction) {
  expect_rewrite({cast(times(transpose(cast(constant(bfloat16, {16, 16}), float32), {1, 0})), float16)},
                 {choose_storage_types({})}, R"(
      %1 = literal {3, 1, 2, -2, ...} : bfloat16[16,16]
      %2 = map(%1) {float32(x0)} : float32[16,16]
      %3 = view(%2) {(d1, d0)} : float32[16,16]
      %4 = contract(%0, %3) {(d0, d2) * (d2, d1) over [16]} : float32[2,16]
      %5 = map(%4) {float16(x0)} : float16[2,16]
      return %5)",
                 R"(
      %1 = literal {3, 1, 2, -2, ...} : bfloat16[16,16]
      %2 = view(%1) {(d1, d0)} : bfloat16[16,16]
      %3 = contract(%0, %2) {(d0, d2) * (d2, d1) over [16] in float32} : float16[2,16]
      return %3)");
}

TEST_F(ChooseStorageTypes, RoundsBothOperandsOnRequest) {
  const StorageOptions options{.prefers_bfloat16 = [](const ir::Contract&) { return true; }};
  expect_rewrite({times(constant(float32, {16, 4}))}, {choose_storage_types(options)}, "", R"(
      %1 = map(%0) {bfloat16(x0)} : bfloat16[2,16]
      %2 = literal {3, 1, 2, -2, ...} : float32[16,4]
      %3 = map(%2) {bfloat16(x0)} : bfloat16[16,4]
      %4 = contract(%1, %3) {(d0, d2) * (d2, d1) over [16] in float32} : float32[2,4]
      return %4)");
}

TEST_F(ChooseStorageTypes, AResidualReadsTheRoundedResult) {
  const StorageOptions options{.prefers_bfloat16 = [](const ir::Contract&) { return true; }};
  const ir::Value weights = cast(constant(bfloat16, {16, 16}), float32);
  const ir::Value x = max(times(weights), 0.0);
  expect_rewrite({contract(x, "mk", weights, "kn", "mn") + x}, {choose_storage_types(options)}, "", R"(
      %1 = map(%0) {bfloat16(x0)} : bfloat16[2,16]
      %2 = literal {3, 1, 2, -2, ...} : bfloat16[16,16]
      %3 = map(%2) {float32(x0)} : float32[16,16]
      %4 = map(%3) {bfloat16(x0)} : bfloat16[16,16]
      %5 = contract(%1, %4) {(d0, d2) * (d2, d1) over [16] in float32} : float32[2,16]
      %6 = map(%5) {max(x0, 0)} : float32[2,16]
      %7 = map(%6) {bfloat16(x0)} : bfloat16[2,16]
      %8 = contract(%7, %4) {(d0, d2) * (d2, d1) over [16] in float32} : float32[2,16]
      %9 = map(%7) {float32(x0)} : float32[2,16]
      %10 = map(%8, %9) {add(x0, x1)} : float32[2,16]
      return %10)");
}

TEST_F(ChooseStorageTypes, DeclinesBlocksThatSplitAWord) {
  expect_unchanged({times(quantized(4))}, {choose_storage_types({.allows_weight_only = true})},
                   "a block is not a whole number of 32-bit words");
}

}  // namespace
}  // namespace weft::passes
