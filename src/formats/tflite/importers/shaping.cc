// The operators that make, arrange, cut and join tensors. They move what is stored, and take no notice of scales.
#include "formats/tflite/importers/importers.h"
#include "ops/slicing.h"

namespace weft::tflite {
namespace {

Value transposed(Value x, Axes order) { return ir::apply(ops::Transpose{std::move(order)}, {x}); }

// What stands for 0.
Scalar zero_of(const Call& call) {
  const Quantization& quantization = call.result().quantization;
  return Scalar::from_integer(call.input(0).type(), quantization.scales.empty() ? 0 : quantization.zero_points[0]);
}

// Old files have the shape among the fields, and spell a scalar's as [0].
Results reshape_to(const Call& call) {
  if (call.has(1) && call.input(1).rank() == 1) return reshaped(call.input(0), call.sizes(1));
  const std::vector<int32_t> sizes = call.fields<wire::ReshapeFieldsT>().shape;
  return reshaped(call.input(0), sizes == std::vector{0} ? Shape() : Shape(sizes.begin(), sizes.end()));
}

Results squeeze(const Call& call) {
  Axes axes;
  for (const int32_t axis : call.fields<wire::SqueezeFieldsT>().axes)
    axes.push_back(resolve_axis(axis, call.input(0).rank()));
  return ir::apply(ops::Squeeze{axes.empty() ? std::nullopt : std::optional(axes)}, {call.input(0)});
}

Results concatenate(const Call& call) {
  const auto fields = call.fields<wire::ConcatFieldsT>();
  const Quantization& wanted = call.result().quantization;
  Values parts;
  for (int position = 0; position < call.input_count(); ++position) {
    const QuantizedValue part = call.operand(position);
    parts.push_back(call.input(position));
    if (!part.is_quantized() || wanted.scales.empty() || part.quantization == wanted) continue;
    // The kernel does not centre the bytes first, and ties are common where the scales are in a simple ratio.
    const float factor = part.scale() * (1 / wanted.scales[0]);
    const Value steps = cast(part.value, float32) * factor + static_cast<float>(-part.zero()) * factor;
    parts.back() =
        ops::Quantized{ops::elementwise("identity"), part.value.type(), ops::per_tensor(1, wanted.zero_points[0])}
            .apply({{steps}});
  }
  const Value whole = ir::apply(ops::Concat{resolve_axis(fields.axis, call.input(0).rank())}, parts);
  if (fields.activation == wire::Activation::none) return whole;
  return call.compute(ops::elementwise("identity"), {{whole, wanted}}, fields.activation);
}

Results pack(const Call& call) {
  const int axis = resolve_axis(call.fields<wire::PackFieldsT>().axis, call.input(0).rank() + 1);
  Values parts;
  for (int position = 0; position < call.input_count(); ++position)
    parts.push_back(ir::apply(ops::Unsqueeze{{axis}}, {call.input(position)}));
  return ir::apply(ops::Concat{axis}, parts);
}

Results unpack(const Call& call) {
  const Value x = call.input(0);
  const int axis = resolve_axis(call.fields<wire::UnpackFieldsT>().axis, x.rank());
  check(x.size(axis) == call.output_count(), "{} does not have {} entries along axis {}", x.tensor_type(),
        call.output_count(), axis);
  Values parts;
  for (int position = 0; position < call.output_count(); ++position) parts.push_back(take(x, axis, position));
  return parts;
}

Results split_equally(const Call& call) {
  const int axis = resolve_axis(call.size(0).force(), call.input(1).rank());
  return call.graph().add(ops::Split{int64_t{call.output_count()}, axis}, {call.input(1)}).values();
}

// One size may be -1, for what the others leave.
Results split_by_sizes(const Call& call) {
  const int axis = resolve_axis(call.size(2).force(), call.input(0).rank());
  Shape sizes = call.sizes(1);
  Dim rest = call.input(0).size(axis);
  for (const Dim size : sizes) rest = rest - max(size, 0);
  for (Dim& size : sizes) size = select(size == -1, rest, size);
  return call.graph().add(ops::Split{sizes, axis}, {call.input(0)}).values();
}

Results cut(const Call& call) {
  const Value x = call.input(0);
  const Shape starts = call.sizes(1);
  Shape sizes = call.sizes(2);
  check(std::ssize(starts) == x.rank() && std::ssize(sizes) == x.rank(),
        "it needs a start and a size for each axis of {}", x.tensor_type());
  for (int axis = 0; axis < x.rank(); ++axis)
    sizes[axis] = select(sizes[axis] == -1, x.size(axis) - starts[axis], sizes[axis]);
  return ir::apply(ops::Slice{starts, sizes}, {x});
}

// As Python's slices, with a bit of each mask for each entry.
Results strided_slice(const Call& call) {
  const auto fields = call.fields<wire::SliceFieldsT>();
  const Shape starts = call.sizes(1);
  const Shape ends = call.sizes(2);
  const Shape steps = call.sizes(3);
  const int entries = static_cast<int>(starts.size());
  check(ends.size() == starts.size() && steps.size() == starts.size() && entries < 32,
        "its starts, ends and strides must be as many");
  Value x = call.input(0);
  for (int entry = 0, axis = 0; entry < entries; ++entry) {
    const auto has = [&](int32_t mask, int at) { return ((mask >> at) & 1) != 0; };
    if (has(fields.ellipses, entry)) {
      int later = 0;
      for (int next = entry + 1; next < entries; ++next) later += has(fields.new_axes, next) ? 0 : 1;
      axis = std::max(axis, x.rank() - later);
      continue;
    }
    if (has(fields.new_axes, entry)) {
      x = ir::apply(ops::Unsqueeze{{axis++}}, {x});
      continue;
    }
    check(axis < x.rank(), "it has more entries than {} has axes", call.input(0).tensor_type());
    const Dim size = x.size(axis);
    const int64_t step = steps[entry].force();
    check(step != 0 && std::in_range<int32_t>(step), "a stride is {}", step);
    const Dim first = step > 0 ? Dim(0) : size - 1;
    const Dim beyond = step > 0 ? size : Dim(-1);
    const auto place = [&](Dim given) {
      const Dim counted = select(given < 0, given + size, given);
      return step > 0 ? min(max(counted, 0), size) : min(max(counted, -1), size - 1);
    };
    const Dim start = has(fields.open_starts, entry) ? first : place(starts[entry]);
    if (has(fields.dropped_axes, entry)) {
      check(start >= 0 && start < size, "index {} is out of range for a size of {}", starts[entry], size);
      x = take(x, axis, start);
      continue;
    }
    const Dim end =
        has(fields.open_ends, entry) ? beyond : place(fields.ends_are_lengths ? start + ends[entry] : ends[entry]);
    const bool is_whole = step == 1 && same(start, 0) && same(end, size);
    if (!is_whole)
      x = slice(x, axis, start, max(divide_up(step > 0 ? end - start : start - end, std::abs(step)), 0), step);
    ++axis;
  }
  return x;
}

// From pairs of a beginning and an end, which start at `first_axis`.
ops::Pad border_of(const Shape& amounts, int rank, int first_axis = 0) {
  ops::Pad border{Shape(rank), Shape(rank)};
  const size_t axes = amounts.size() / 2;
  check(amounts.size() % 2 == 0 &&
            (first_axis > 0 ? std::cmp_less_equal(first_axis + axes, rank) : std::cmp_equal(axes, rank)),
        "{} are not two amounts for each axis", amounts);
  for (size_t entry = 0; entry < amounts.size(); ++entry) {
    check(amounts[entry] >= 0, "the amounts are {}, but none may be negative", amounts);
    (entry % 2 == 0 ? border.beginning_padding : border.ending_padding)[first_axis + entry / 2] = amounts[entry];
  }
  return border;
}

Results pad_with_value(const Call& call) {
  const Value x = call.input(0);
  ops::Pad border = border_of(call.sizes(1), x.rank());
  border.value = zero_of(call);
  if (!call.has(2)) return ir::apply(border, {x});
  const Value value = reshaped(call.input(2), {});
  if (value.is_constant()) {
    border.value = call.tracer().contents().demand(value)[0].force();
    return ir::apply(border, {x});
  }
  const Value padded = ir::apply(border, {x});
  border.value = Scalar::lowest(boolean);
  return apply_named("where",
                     {ir::apply(border, {fill(call.graph(), Scalar::highest(boolean), x.shape())}), padded, value});
}

Results mirror(const Call& call) {
  ops::Pad border = border_of(call.sizes(1), call.input(0).rank());
  border.mode = call.fields<wire::MirrorFieldsT>().repeats_border ? PaddingMode::symmetric : PaddingMode::reflection;
  return ir::apply(border, {call.input(0)});
}

Results depth_to_space(const Call& call) {
  const Dim block = call.fields<wire::ToSpaceFieldsT>().block;
  check(block > 0, "the block's size is {}", block);
  const Shape& from = call.input(0, 4).shape();
  const Dim channels = from[3] / (block * block);
  const Value blocks =
      transposed(reshaped(call.input(0), {from[0], from[1], from[2], block, block, channels}), {0, 1, 3, 2, 4, 5});
  return reshaped(blocks, {from[0], from[1] * block, from[2] * block, channels});
}

Results space_to_depth(const Call& call) {
  const Dim block = call.fields<wire::ToDepthFieldsT>().block;
  check(block > 0, "the block's size is {}", block);
  const Shape& from = call.input(0, 4).shape();
  const Value blocks = reshaped(call.input(0), {from[0], from[1] / block, block, from[2] / block, block, from[3]});
  return reshaped(transposed(blocks, {0, 1, 3, 2, 4, 5}),
                  {from[0], from[1] / block, from[2] / block, block * block * from[3]});
}

// A block's size for each spatial axis of a tensor with a batch and channels.
Shape block_sizes(const Call& call) {
  Shape blocks = call.sizes(1);
  check(std::ssize(blocks) + 2 == call.input(0).rank() && (blocks.size() == 1 || blocks.size() == 2) &&
            static_cast<bool>(blocks[0] > 0 && blocks.back() > 0),
        "the blocks {} do not suit {}", blocks, call.input(0).tensor_type());
  return blocks;
}

// Each axis in turn, from the last, moves its position in a block in front of the batch.
Results space_to_batch(const Call& call) {
  const Shape blocks = block_sizes(call);
  ops::Pad border = border_of(call.sizes(2), call.input(0).rank(), 1);
  border.value = zero_of(call);
  Value x = ir::apply(border, {call.input(0)});
  for (int axis = static_cast<int>(blocks.size()); axis > 0; --axis) {
    const Dim block = blocks[axis - 1];
    Axes order = ops::axis_range(0, x.rank() + 1);
    std::rotate(order.begin(), order.begin() + axis + 1, order.begin() + axis + 2);
    x = transposed(reshaped(x, splice(x.shape(), axis, 1, {x.size(axis) / block, block})), order);
    x = reshaped(x, splice(x.shape(), 0, 2, {block * x.size(1)}));
  }
  return x;
}

Results batch_to_space(const Call& call) {
  const Shape blocks = block_sizes(call);
  Value x = call.input(0);
  for (int axis = 1; axis <= std::ssize(blocks); ++axis) {
    const Dim block = blocks[axis - 1];
    Axes order = ops::axis_range(0, x.rank() + 1);
    std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 2);
    x = transposed(reshaped(x, splice(x.shape(), 0, 1, {block, x.size(0) / block})), order);
    x = reshaped(x, splice(x.shape(), axis, 2, {x.size(axis) * block}));
  }
  ops::Pad crops = border_of(call.sizes(2), x.rank(), 1);
  for (Shape* side : {&crops.beginning_padding, &crops.ending_padding})
    std::ranges::transform(*side, side->begin(), std::negate());
  return ir::apply(crops, {x});
}

Results range(const Call& call) {
  const auto scalar = [&](int position) { return reshaped(call.input(position), {}); };
  const auto real = [&](int position) { return call.tracer().contents().demand(scalar(position))[0].real(); };
  check(!is_equal(real(2), 0.0), "the step is 0");
  const Dim count = max(symbolic::ceil((real(1) - real(0)) / real(2)), 0);
  return apply_named(
      "add", {scalar(0), apply_named("mul", {cast(iota(call.graph(), {count}, 0), scalar(0).type()), scalar(2)})});
}

Results broadcast_shape(const Call& call) {
  const std::optional<Shape> shape = ir::broadcast_shapes(call.sizes(0), call.sizes(1));
  if (!shape) fail(ErrorKind::invalid_argument, "{} and {} do not broadcast", call.sizes(0), call.sizes(1));
  return cast(symbolic::sizes_value(call.graph(), *shape), call.result_type());
}

}  // namespace

Family shaping_importers() {
  const auto with_sizes = []<class Op>(const Op&) {
    return [](const Call& call) { return ir::apply(Op{call.sizes(1)}, {call.input(0)}); };
  };
  const auto with_axes = []<class Op>(const Op&, int new_axes = 0) {
    return
        [=](const Call& call) { return ir::apply(Op{call.axes(1, call.input(0).rank() + new_axes)}, {call.input(0)}); };
  };
  return {
      {"BATCH_TO_SPACE_ND", batch_to_space},
      {"BROADCAST_ARGS", broadcast_shape},
      {"BROADCAST_TO", with_sizes(ops::Expand{})},
      {"CONCATENATION", concatenate},
      {"DEPTH_TO_SPACE", depth_to_space},
      {"EXPAND_DIMS", with_axes(ops::Unsqueeze{}, 1)},
      {"FILL", [](const Call& call) { return ir::apply(ops::Expand{call.sizes(0)}, {call.input(1, 0)}); }},
      {"MIRROR_PAD", mirror},
      {"PACK", pack},
      {"PAD", pad_with_value},
      {"PADV2", pad_with_value},
      {"RANGE", range},
      {"RANK",
       [](const Call& call) { return fill(call.graph(), Scalar::from_integer(int32, call.input(0).rank()), {}); }},
      {"RESHAPE", reshape_to},
      {"REVERSE_V2", with_axes(ops::Reverse{})},
      {"SHAPE", [](const Call& call) { return cast(ir::apply(ops::ShapeOf{}, {call.input(0)}), call.result_type()); }},
      {"SLICE", cut},
      {"SPACE_TO_BATCH_ND", space_to_batch},
      {"SPACE_TO_DEPTH", space_to_depth},
      {"SPLIT", split_equally},
      {"SPLIT_V", split_by_sizes},
      {"SQUEEZE", squeeze},
      {"STRIDED_SLICE", strided_slice},
      {"TILE", with_sizes(ops::Tile{})},
      {"TRANSPOSE", with_axes(ops::Transpose{})},
      {"UNPACK", unpack},
      {"ZEROS_LIKE", [](const Call& call) { return ops::zeros_like(call.input(0), call.input(0).shape()); }},
  };
}

}  // namespace weft::tflite
