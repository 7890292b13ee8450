#include "harness/pass.h"
#include "passes/raising.h"

namespace weft::passes {
namespace {

using ir::Value;

class RaiseRope : public harness::PassTest {
 protected:
  static Value interleaved(Value x, Value y) {
    return reshape(ir::concat({reshape(x, {3, 4, 1}), reshape(y, {3, 4, 1})}, 2), {3, 8});
  }

  Value z = input(float32, {3, 8});
  Value low = slice(z, 1, 0, 4);
  Value high = slice(z, 1, 4, 4);
  Value even = slice(z, 1, 0, 4, 2);
  Value odd = slice(z, 1, 1, 4, 2);
};

TEST_F(RaiseRope, FindsSwappedHalvesOrNeighbours) {
  const Value cosines = input(float32, {3, 8});
  const Value sines = input(float32, {3, 8});
  expect_rewrite({z * cosines + ir::concat({-high, low}, 1) * sines, sines * interleaved(-odd, even) + cosines * z},
                 {raise_rope}, R"(
      %2 = map(%0, %1) {mul(x0, x1)} : float32[3,8]
      %3 = view(%0) {(d0, d1 + 4)} : float32[3,4]
      %4 = map(%3) {neg(x0)} : float32[3,4]
      %5 = view(%0) {(d0, d1)} : float32[3,4]
      %6 = concat(%4, %5) {axis 1} : float32[3,8]
      %8 = map(%6, %7) {mul(x0, x1)} : float32[3,8]
      %9 = map(%2, %8) {add(x0, x1)} : float32[3,8]
      %10 = view(%0) {(d0, 2*d1 + 1)} : float32[3,4]
      %11 = map(%10) {neg(x0)} : float32[3,4]
      %12 = reshape(%11) : float32[3,4,1]
      %13 = view(%0) {(d0, 2*d1)} : float32[3,4]
      %14 = reshape(%13) : float32[3,4,1]
      %15 = concat(%12, %14) {axis 2} : float32[3,4,2]
      %16 = reshape(%15) : float32[3,8]
      %17 = map(%7, %16) {mul(x0, x1)} : float32[3,8]
      %18 = map(%1, %0) {mul(x0, x1)} : float32[3,8]
      %19 = map(%17, %18) {add(x0, x1)} : float32[3,8]
      return %9, %19)",
                 R"(
      %3 = rope(%0, %1, %2) {interleaved = false, perFeature = true} : float32[3,8]
      %4 = rope(%0, %1, %2) {interleaved = true, perFeature = true} : float32[3,8]
      return %3, %4)");
}

TEST_F(RaiseRope, FindsJoinedHalvesOrNeighbours) {
  const Value c = input(float32, {3, 4});
  const Value s = input(float32, {3, 4});
  expect_rewrite(
      {ir::concat({low * c - high * s, high * c + low * s}, 1), interleaved(c * even - s * odd, s * even + c * odd)},
      {raise_rope}, "", R"(
      %3 = rope(%0, %1, %2) {interleaved = false, perFeature = false} : float32[3,8]
      %4 = rope(%0, %1, %2) {interleaved = true, perFeature = false} : float32[3,8]
      return %3, %4)");
}

TEST_F(RaiseRope, LeavesOtherMixtures) {
  const Value c = input(float32, {3, 4});
  const Value s = input(float32, {3, 4});
  expect_unchanged({ir::concat({low * c - high * s, high * s + low * c}, 1),
                    ir::concat({even * c - odd * s, odd * c + even * s}, 1), z * z + ir::concat({-low, high}, 1) * z},
                   {raise_rope});
}

}  // namespace
}  // namespace weft::passes
