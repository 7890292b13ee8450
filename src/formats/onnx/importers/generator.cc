// Tensors that are made from sizes, and random ones. None forces a size: a result whose length is symbolic stays a
// node.
#include <algorithm>
#include <bit>
#include <numbers>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tracer.h"

namespace weft::onnx {
namespace {

Results shape(Call& call) {
  const Shape& sizes = call.input(0).shape();
  const int64_t rank = std::ssize(sizes);
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = bound(call.integer("start", 0));
  const int64_t end = std::max(start, bound(call.integer("end", rank)));
  return sizes_value(call.graph(), {sizes.begin() + start, sizes.begin() + end});
}

Results size(Call& call) { return size_value(call.graph(), product(call.input(0).shape())); }

Results constant_of_shape(Call& call) {
  const std::optional<Constant> value = call.attribute<Constant>("value");
  if (!value) return fill(call.graph(), Scalar::from_real(float32, 0), call.sizes(0));
  check(value->descriptor().element_count() == 1, "value is {}, but must have one element", value->descriptor());
  return fill(call.graph(), Scalar::load(value->descriptor().data_type, value->bytes().data()), call.sizes(0));
}

Results range(Call& call) {
  call.ignore("stash_type");  // Narrow floats are always computed in float32.
  const Value start = call.scalar_input(0, number_types);
  const TypeSet type{start.type()};
  call.scalar_input(1, type);
  const Value delta = call.scalar_input(2, type);
  const Element from = call.contents(0)[0];
  const Element to = call.contents(1)[0];
  const Element step = call.contents(2)[0];
  check(is_float(start.type()) ? step.force().real() != 0 : step.integer() != 0, "delta is 0");
  const Dim count = is_float(start.type()) ? ceil((to.real() - from.real()) / step.real())
                                           : divide_up(to.integer() - from.integer(), step.integer());
  const Value positions = cast(iota(call.graph(), {at_least_zero(count)}, 0), widened(start).type());
  return cast(positions * widened(delta) + widened(start), start.type());
}

Results eye_like(Call& call) {
  const Value x = ranked_input(call, 0, 2);
  const Value diagonal = iota(call.graph(), x.shape(), 1) - iota(call.graph(), x.shape(), 0);
  return cast(is_equal(diagonal, Scalar::from_integer(int64, call.integer("k", 0))),
              type_attribute(call, "dtype", x.type()));
}

Results one_hot(Call& call) {
  Value indices = cast(call.input(0, number_types), int64);
  call.scalar_input(1, number_types);
  const Element given = call.contents(1)[0];
  const Dim depth = is_float(given.type()) ? given.real().floor() : given.integer();
  const Value values = call.input(2);
  ops::check_shape({values, "values"}, {2});
  const int axis = resolve_axis(call.integer("axis", -1), indices.rank() + 1);
  if (call.opset() >= 11) indices = select(is_less(indices, 0.0), indices + size_like(indices, depth), indices);
  const Value classes = along(positions(call.graph(), depth), axis, indices.rank() + 1);
  return select(is_equal(with_new_axis(indices, axis), classes), take(values, 0, 1), take(values, 0, 0));
}

// Noise, as generative models draw it. Each number is a hash of the run, the node and the element's position, so it is
// an ordinary map.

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

Family generator_importers() {
  return {
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"OneHot", one_hot},
      {"RandomNormal", random_normal},
      {"RandomNormalLike", random_normal_like},
      {"Range", range},
      {"Shape", shape},
      {"Size", size},
  };
}

}  // namespace weft::onnx
