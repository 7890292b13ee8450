#include "passes/bytes.h"

#include "harness/pass.h"
#include "passes/maps.h"

namespace weft::passes {
namespace {

using ir::Value;

struct KeepBytes : harness::PassTest {
  static Value dequantized(Value bytes, double scale = 0.5) { return (cast(bytes, float32) - 3.0) * scale; }
  static Value quantized(Value x, double zero = 3) {
    return cast(map(ir::ScalarOp::round_even, x / 0.5) + zero, uint8);
  }
  static Value pooled(Value x) {
    const Value padded = pad(x, {2}, {0}, Scalar::lowest(float32));
    return ir::apply(ir::Reduce{ir::Combiner::max, {{5, 2}, 1}, {ir::loop(0) + ir::loop(1)}}, {padded});
  }

  Pass pass{fuse_maps_unless(crosses_quantization), keep_bytes};
};

TEST_F(KeepBytes, MovesAndPoolsBytes) {
  const Value x = dequantized(input(uint8, {4}));
  expect_rewrite({quantized(pooled(x)), quantized(ir::concat({slice(x, 0, 1, 2), x}, 0))}, pass, "", R"(
      %1 = view(%0) {(d0 + -2) else 0} : uint8[6]
      %2 = reduce(%1) {max (d0 + d1) over [2]} : uint8[5]
      %3 = view(%0) {(d0 + 1)} : uint8[2]
      %4 = concat(%3, %0) {axis 0} : uint8[6]
      return %2, %4)");
}

// The lowest byte would become 6, and minus infinity 0.
TEST_F(KeepBytes, AWindowOfPaddingKeepsItsValue) {
  expect_rewrite({quantized(pooled(dequantized(input(uint8, {4}))), 9)}, pass, "", R"(
      %1 = map(%0) {mul(sub(float32(x0), 3), 0.5)} : float32[4]
      %2 = view(%1) {(d0 + -2) else -inf} : float32[6]
      %3 = reduce(%2) {max (d0 + d1) over [2]} : float32[5]
      %4 = map(%3) {uint8(add(round_even(div(x0, 0.5)), 9))} : uint8[5]
      return %4)");
}

}  // namespace
}  // namespace weft::passes
