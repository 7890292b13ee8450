// Noise, as generative models draw it. Each number is a hash of the run, the node and the element's position, so it is
// an ordinary map.
#include <bit>
#include <numbers>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tracer.h"

namespace weft::onnx {
namespace {

Scalar word(uint64_t bits) { return Scalar::from_integer(uint64, static_cast<int64_t>(bits)); }

// Element `position` of the SplitMix64 sequence that begins at `seed`.
Value hashed(MapOperand seed, Value position) {
  const auto folded = [](Value x, int shift) {
    return map(ScalarOp::bit_xor, {x, map(ScalarOp::shift_right, {x, word(shift)})});
  };
  const Value state = seed + (position + word(1)) * word(0x9E3779B97F4A7C15);
  return folded(folded(folded(state, 30) * word(0xBF58476D1CE4E5B9), 27) * word(0x94D049BB133111EB), 31);
}

// In [0, 1). With the attribute `seed`, each load of the model repeats the same runs.
Value fractions(Call& call, const Shape& shape, DataType type, int stream) {
  const Value entropy = call.tracer().entropy();
  if (!entropy) fail(ErrorKind::unsupported, "random numbers are not supported inside a loop that is not unrolled");
  const std::optional<float> seed = call.attribute<float>("seed");
  const uint64_t node = seed ? std::bit_cast<uint32_t>(*seed) : call.tracer().next_draw();
  const Value key = hashed(word(2 * node + stream), take(entropy, 0, seed ? 0 : 1));
  const Value bits = hashed(key, cast(positions(call.graph(), product(shape)), uint64));
  const int digits = type == float64 ? 53 : 24;
  const Value whole = cast(map(ScalarOp::shift_right, {bits, word(64 - digits)}), type == float64 ? float64 : float32);
  return reshape(whole / static_cast<double>(uint64_t{1} << digits), shape);
}

// Box and Muller's transform.
Value normal(Call& call, const Shape& shape, DataType type) {
  const Value radius = map(ScalarOp::sqrt, map(ScalarOp::log1p, -fractions(call, shape, type, 0)) * -2.0);
  const Value direction = map(ScalarOp::cos, fractions(call, shape, type, 1) * (2 * std::numbers::pi));
  return radius * direction * call.real("scale", 1) + call.real("mean", 0);
}

Value drawn(Call& call, const Shape& shape, DataType otherwise) {
  const DataType type = type_attribute(call, "dtype", otherwise);
  check(is_float(type), "dtype is {}, but must be a float", type);
  return cast(normal(call, shape, type), type);
}

Results random_normal(Call& call) {
  const auto shape = call.required<Integers>("shape");
  return drawn(call, {shape.begin(), shape.end()}, float32);
}

Results random_normal_like(Call& call) { return drawn(call, call.input(0).shape(), call.input(0).type()); }

}  // namespace

bool draws_random_numbers(std::string_view type) { return type.starts_with("Random"); }

Family random_importers() { return {{"RandomNormal", random_normal}, {"RandomNormalLike", random_normal_like}}; }

}  // namespace weft::onnx
