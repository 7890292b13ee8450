// Random tensors: the noise of generative models, and the choices of a policy.
#include <bit>
#include <numbers>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/random_bits.h"
#include "formats/onnx/tracer.h"

namespace weft::onnx {
namespace {

// In [0, 1), with as many digits as `type` has, or float32. A node that needs two sets gives each a `stream`.
// With the attribute `seed`, each load of the model repeats the same runs.
Value fractions(Call& call, const Shape& shape, DataType type, int stream = 0) {
  const std::optional<float> seed = call.attribute<float>("seed");
  // Each body counts its draws from 0, so the node's address tells them apart.
  const uint64_t node = seed ? std::bit_cast<uint32_t>(*seed)
                             : (reinterpret_cast<uintptr_t>(&call.node()) << 12U) + call.tracer().next_draw();
  const Value key = random_bits(word(2 * node + stream), take(call.tracer().entropy(), 0, seed ? 0 : 1));
  const Value bits = random_bits(key, cast(positions(call.graph(), product(shape)), uint64));
  const int digits = type == float64 ? 53 : (type == float16 ? 11 : (type == bfloat16 ? 8 : 24));
  const Value whole = cast(map(ScalarOp::shift_right, {bits, word(64 - digits)}), type == float64 ? float64 : float32);
  return reshape(whole / static_cast<double>(uint64_t{1} << digits), shape);
}

// Box and Muller's transform.
Value normal(Call& call, const Shape& shape, DataType type) {
  const DataType wide = type == float64 ? float64 : float32;
  const Value radius = map(ScalarOp::sqrt, map(ScalarOp::log1p, -fractions(call, shape, wide, 0)) * -2.0);
  const Value direction = map(ScalarOp::cos, fractions(call, shape, wide, 1) * (2 * std::numbers::pi));
  return radius * direction * call.real("scale", 1) + call.real("mean", 0);
}

Value uniform(Call& call, const Shape& shape, DataType type) {
  const double low = call.real("low", 0);
  const double high = call.real("high", 1);
  const Value drawn = cast(fractions(call, shape, type) * (high - low) + low, type);
  // What is rounded up to `high` goes to `low`, which has had only half a step's share.
  return low < high ? select(is_less(widened(drawn), high), drawn, low) : drawn;
}

using Distribution = Value (*)(Call&, const Shape&, DataType);

Value drawn(Call& call, Distribution distribution, const Shape& shape, DataType otherwise) {
  const DataType type = type_attribute(call, "dtype", otherwise);
  check(is_float(type), "dtype is {}, but must be a float", type);
  return cast(distribution(call, shape, type), type);
}

Importer of_listed_shape(Distribution distribution) {
  return [distribution](Call& call) -> Results {
    const auto shape = call.required<Integers>("shape");
    return drawn(call, distribution, {shape.begin(), shape.end()}, float32);
  };
}

Importer like_input(Distribution distribution) {
  return [distribution](Call& call) -> Results {
    return drawn(call, distribution, call.input(0).shape(), call.input(0).type());
  };
}

Results bernoulli(Call& call) {
  const Value chances = widened(call.input(0, float_types));
  return cast(is_less(fractions(call, chances.shape(), chances.type()), chances),
              type_attribute(call, "dtype", call.input(0).type()));
}

// The input is logits. A sample is the number of classes whose running total a uniform share of the whole has passed,
// so a class with no chance is never drawn.
Results multinomial(Call& call) {
  const Value logits = cast(ranked_input(call, 0, 2, float_types), float64);
  const DataType type = type_attribute(call, "dtype", int32);
  const int64_t samples = call.integer("sample_size", 1);
  check(index_types.contains(type), "dtype is {}, but must be {}", type, index_types);
  check(samples >= 1, "sample_size is {}, but must be 1 or more", samples);
  const Dim classes = logits.size(1);
  check(classes > 0, "the input ({}) has no classes", call.input(0).tensor_type());
  const Value weights = map(ScalarOp::exp, logits - with_new_axis(reduce(Combiner::max, logits, {1}), 1));
  const Value totals = ir::apply(ir::Scan{.axis = 1}, {weights});
  const Value shares = fractions(call, {logits.size(0), samples}, float64) * slice(totals, 1, classes - 1, 1);
  const Value is_passed = is_at_most(with_new_axis(slice(totals, 1, 0, classes - 1), 1), with_new_axis(shares, 2));
  return reduce(Combiner::sum, cast(is_passed, type), {2});
}

}  // namespace

bool draws_random_numbers(std::string_view type) {
  return type.starts_with("Random") || type == "Bernoulli" || type == "Multinomial";
}

Family random_importers() {
  return {
      {"Bernoulli", bernoulli},
      {"Multinomial", multinomial},
      {"RandomNormal", of_listed_shape(normal)},
      {"RandomNormalLike", like_input(normal)},
      {"RandomUniform", of_listed_shape(uniform)},
      {"RandomUniformLike", like_input(uniform)},
  };
}

}  // namespace weft::onnx
