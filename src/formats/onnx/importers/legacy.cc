// Operators that ONNX had as experiments until 1.5. Models converted from Core ML and Caffe still have them.
#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

Results affine(Call& call) {
  const Value x = call.input(0, float_types);
  return cast(widened(x) * call.real("alpha", 1) + call.real("beta", 0), x.type());
}

Results image_scaler(Call& call) {
  const Value x = ranked_input(call, 0, 4, float_types);
  const Value scaled = widened(x) * call.real("scale", 1);
  const Floats bias = call.attribute<Floats>("bias").value_or(Floats());
  if (bias.empty()) return cast(scaled, x.type());
  check(x.size(1) == std::ssize(bias), "bias has {} numbers, but the input ({}) has {} channels", bias.size(),
        x.tensor_type(), x.size(1));
  return cast(scaled + cast(along(vector_of(call.graph(), bias), 1, 4), scaled.type()), x.type());
}

// `border` is left, top, right and bottom. `scale` is the result's height and width, in place of the last two.
Results crop(Call& call) {
  Value x = ranked_input(call, 0, 4);
  const Shape border = call.list("border").value_or(Shape());
  const std::optional<Shape> scale = call.list("scale");
  ops::check_list("border", border, 4, 0);
  if (scale) ops::check_list("scale", *scale, 2, 0);
  for (const int axis : {2, 3}) {
    const Dim start = border[3 - axis];
    const Dim size = scale ? (*scale)[axis - 2] : x.size(axis) - start - border[5 - axis];
    check(size >= 0 && start + size <= x.size(axis), "the crop does not fit axis {} of {}", axis,
          call.input(0).tensor_type());
    x = slice(x, axis, start, size);
  }
  return x;
}

}  // namespace

Family legacy_importers() { return {{"Affine", affine}, {"Crop", crop}, {"ImageScaler", image_scaler}}; }

}  // namespace weft::onnx
