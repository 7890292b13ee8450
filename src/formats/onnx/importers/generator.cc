// Tensors that are made from sizes. None forces one: a result whose length is taped stays a node.
#include <algorithm>

#include "formats/onnx/importers/common.h"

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
  check(step.force().real() != 0, "delta is 0");
  const Dim count = is_float(start.type()) ? ceil((to.real() - from.real()) / step.real())
                                           : divide_up(to.integer() - from.integer(), step.integer());
  const Value positions = cast(iota(call.graph(), {at_least_zero(count)}, 0), widened(start).type());
  return cast(positions * widened(delta) + widened(start), start.type());
}

}  // namespace

Family generator_importers() {
  return {
      {"ConstantOfShape", constant_of_shape},
      {"Range", range},
      {"Shape", shape},
      {"Size", size},
  };
}

}  // namespace weft::onnx
