// Operators that keep every element and change how the elements are arranged.
#include "ops/shaping.h"

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

// A size of 0 copies the input's, unless `allowzero` is set; -1 takes what the others leave.
Results import_reshape(Call& call) {
  const Value x = call.input(0);
  const bool copies = !call.flag("allowzero");
  Shape shape = call.sizes(1);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Dim& size = shape[axis];
    if (axis < x.rank() && same(size, x.size(axis))) continue;
    if (!is_never_negative(size) && static_cast<bool>(size == -1)) size = -1;
    // With no boxes, a detector copies one 0 over another, which needs no trace of its own.
    if (Condition(copies) && size == 0 && (axis < x.rank() ? x.size(axis) != 0 : true)) {
      check(axis < x.rank(), "the shape is {}, but data ({}) has no axis {} to copy", call.sizes(1), x.tensor_type(),
            axis);
      size = x.size(axis);
    }
  }
  return ir::apply(ops::Reshape{std::move(shape)}, {x});
}

Results flatten(Call& call) {
  const Value x = call.input(0);
  const int64_t given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : resolve_axis(given, x.rank());
  const std::span sizes(x.shape());
  return reshape(x, {product(sizes.first(axis)), product(sizes.subspan(axis))});
}

Results squeeze(Call& call) {
  const Value x = call.input(0);
  const std::optional<Shape> axes = call.sizes(1, 13, "axes");
  return ir::apply(axes ? ops::Squeeze{resolve_axes(*axes, x.rank())} : ops::Squeeze{}, {x});
}

Results unsqueeze(Call& call) {
  const Value x = call.input(0);
  const Shape axes = call.required_sizes(1, 13, "axes");
  return ir::apply(ops::Unsqueeze{resolve_axes(axes, x.rank() + static_cast<int>(axes.size()))}, {x});
}

Results import_transpose(Call& call) {
  const Value x = call.input(0);
  ops::Transpose op;
  if (const std::optional<Shape> order = call.list("perm")) op.permutation = resolve_axes(*order, x.rank());
  return ir::apply(std::move(op), {x});
}

// The shape stretches too: where it has a 1, the input keeps its size.
Results expand(Call& call) {
  const Value x = call.input(0);
  const Shape given = call.sizes(1);
  const std::optional<Shape> shape = ir::broadcast_shapes(x.shape(), given);
  check(shape.has_value(), "the input ({}) and the shape {} do not broadcast", x.tensor_type(), given);
  return ir::apply(ops::Expand{*shape}, {x});
}

Results tile(Call& call) { return ir::apply(ops::Tile{call.sizes(1)}, {call.input(0)}); }

// An image whose channels hold blocks of pixels: as [row, column, channel] in mode DCR, or [channel, row, column].
struct PixelBlocks {
  explicit PixelBlocks(Call& call)
      : image(call.input(0)),
        size(call.required<int64_t>("blocksize")),
        channel_first(call.choice("mode", {"DCR", "CRD"}) == "CRD") {
    check(image.rank() == 4, "the input ({}) must have rank 4", image.tensor_type());
    check(size > 0, "blocksize is {}, but must be 1 or more", size);
  }

  Dim divided(int axis, Dim divisor) const {
    check(image.size(axis) % divisor == 0, "axis {} of the input ({}) is not a multiple of {}", axis,
          image.tensor_type(), divisor);
    return image.size(axis) / divisor;
  }

  Value image;
  Dim size;
  bool channel_first;
};

Results depth_to_space(Call& call) {
  const PixelBlocks blocks(call);
  const auto& [x, size, channel_first] = blocks;
  const Dim channels = blocks.divided(1, size * size);
  const Shape depth = channel_first ? Shape{channels, size, size} : Shape{size, size, channels};
  const Value moved = transpose(reshape(x, ops::splice(x.shape(), 1, 1, depth)),
                                channel_first ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 3, 4, 1, 5, 2});
  return reshape(moved, {x.size(0), channels, x.size(2) * size, x.size(3) * size});
}

Results space_to_depth(Call& call) {
  const PixelBlocks blocks(call);
  const auto& [x, size, channel_first] = blocks;
  const Dim rows = blocks.divided(2, size);
  const Dim columns = blocks.divided(3, size);
  const Value moved = transpose(reshape(x, {x.size(0), x.size(1), rows, size, columns, size}),
                                channel_first ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4});
  return reshape(moved, {x.size(0), x.size(1) * size * size, rows, columns});
}

}  // namespace

Family shaping_importers() {
  return {
      {"DepthToSpace", depth_to_space}, {"Expand", expand},   {"Flatten", flatten}, {"Reshape", import_reshape},
      {"SpaceToDepth", space_to_depth}, {"Squeeze", squeeze}, {"Tile", tile},       {"Transpose", import_transpose},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace weft::onnx
