// Tensors that are made from sizes. None forces a size: a result whose length is symbolic stays a
// node.
#include <algorithm>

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

}  // namespace

Family generator_importers() {
  return {
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"OneHot", one_hot},
      {"Range", range},
      {"Shape", shape},
      {"Size", size},
  };
}

}  // namespace weft::onnx
