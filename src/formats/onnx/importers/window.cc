// Convolution and pooling.
#include <algorithm>

#include "base/limits.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "ops/convolution.h"
#include "ops/indexing.h"
#include "ops/overlap_add.h"
#include "ops/pooling.h"
#include "ops/reduction.h"

namespace weft::onnx {
namespace {

using ops::Pooling;

Shape plane_of(Value image) {
  check(image.rank() >= 3, "{} must have a batch, channels and at least one spatial axis", image.tensor_type());
  return {image.shape().begin() + 2, image.shape().end()};
}

// The attributes that place a window on a plane.
class Placement {
 public:
  Placement(Call& call, Shape plane, const Shape& kernel)
      : plane_(std::move(plane)),
        strides_(call.attribute<Integers>("strides")),
        dilations_(call.attribute<Integers>("dilations")),
        mode_(call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    ops::check_list("kernel_shape", kernel, plane_.size(), 1);
    window_ = ops::make_window(kernel, {}, strides_, dilations_);
    const std::optional<Shape> pads = call.list("pads");
    if (!pads || mode_ == "VALID") return;
    ops::check_list("pads", *pads, 2 * plane_.size(), 0);
    for (size_t axis = 0; axis < plane_.size(); ++axis) {
      window_[axis].before = (*pads)[axis];
      window_[axis].after = (*pads)[axis + plane_.size()];
    }
  }

  const ops::Window& window() const { return window_; }
  const std::optional<Integers>& strides() const { return strides_; }
  const std::optional<Integers>& dilations() const { return dilations_; }

  // As WebNN orders it: a beginning and an end for each axis in turn.
  Shape padding() const {
    Shape amounts;
    for (const ops::Slide& slide : window_) amounts.insert(amounts.end(), {slide.before, slide.after});
    return amounts;
  }

  // SAME pads so that there is a window for every stride.
  void pad_automatically() {
    for (size_t axis = 0; is_same() && axis < plane_.size(); ++axis) {
      ops::Slide& slide = window_[axis];
      const Dim last = slide.stride == 1 ? 0 : (plane_[axis] - 1) % slide.stride;  // Elements after the last start.
      share(slide, slide.span() - 1 - last, mode_ == "SAME_LOWER");
    }
  }

  // Rounding up never adds a window that would start beyond the image.
  Shape positions_rounded_up() const {
    Shape counts;
    for (size_t axis = 0; axis < plane_.size(); ++axis) {
      const ops::Slide& slide = window_[axis];
      counts.push_back(max(slide.positions(plane_[axis]), min(slide.positions(plane_[axis], RoundingType::ceil),
                                                              divide_up(plane_[axis] + slide.before, slide.stride))));
    }
    return counts;
  }

  // Sets the padding of a transposed convolution that gives `wanted`, or with SAME the plane times the strides. Gives
  // how far each axis then reaches beyond its last window.
  Shape pad_transposed(const std::optional<Shape>& wanted, Shape extra) {
    for (size_t axis = 0; axis < plane_.size(); ++axis) {
      ops::Slide& slide = window_[axis];
      if (wanted || is_same()) {
        const Dim cut =
            wanted ? (plane_[axis] - 1) * slide.stride + slide.span() - (*wanted)[axis] : slide.span() - slide.stride;
        share(slide, cut + extra[axis], mode_ != "SAME_UPPER");
        extra[axis] = slide.before + slide.after - cut;
      }
      const Dim both = min(extra[axis], slide.after);
      extra[axis] = extra[axis] - both;
      slide.after = slide.after - both;
    }
    return extra;
  }

 private:
  bool is_same() const { return mode_.starts_with("SAME"); }

  static void share(ops::Slide& slide, Dim total, bool odd_one_first) {
    total = max(total, 0);
    slide.before = odd_one_first ? total - total / 2 : total / 2;
    slide.after = total - slide.before;
  }

  Shape plane_;
  std::optional<Integers> strides_;
  std::optional<Integers> dilations_;
  std::string_view mode_;
  ops::Window window_;
};

Placement filter_placement(Call& call, Value x, Value filter) {
  const Shape kernel = plane_of(filter);
  const Shape declared = call.list("kernel_shape").value_or(kernel);
  check(equal(declared, kernel), "kernel_shape is {}, but W is {}", declared, filter.tensor_type());
  check(x.rank() == filter.rank(), "W ({}) must have the rank of X ({})", filter.tensor_type(), x.tensor_type());
  return {call, plane_of(x), kernel};
}

Results conv(Call& call) { return convolution(call, call.input(0), call.input(1), call.optional_input(2)); }

Results conv_transpose(Call& call) {
  Placement placement = filter_placement(call, call.input(0), call.input(1));
  const size_t rank = call.input(0).rank() - 2;
  const Shape extra = call.list("output_padding").value_or(Shape(rank));
  ops::check_list("output_padding", extra, rank, 0);
  std::optional<Shape> wanted = call.list("output_shape");
  if (wanted && wanted->size() == rank + 2) wanted = ops::splice(*wanted, 0, 2, {});  // Some exporters give all axes.
  if (wanted) ops::check_list("output_shape", *wanted, rank, 1);
  const Shape output_padding = placement.pad_transposed(wanted, extra);
  return ir::apply(ops::ConvTranspose2d{placement.padding(), placement.strides(), placement.dilations(), output_padding,
                                        std::nullopt, call.integer("group", 1)},
                   {call.input(0), call.input(1), call.optional_input(2)});
}

ops::Pool2d pooling(Call& call, Value x, Pooling kind) {
  const auto sizes = call.required<Integers>("kernel_shape");
  const Shape kernel(sizes.begin(), sizes.end());
  Placement placement(call, plane_of(x), kernel);
  placement.pad_automatically();
  ops::Pool2d op{kind, kernel, placement.padding(), placement.strides(), placement.dilations()};
  if (call.flag("ceil_mode")) op.output_sizes = placement.positions_rounded_up();
  return op;
}

Results import_average_pool(Call& call) { return average_pool(call, call.input(0)); }

// Each window of an image along new last axes, with `outside` beyond its edges.
Value windows_of(Value image, const ops::Window& window, const Shape& pooled, Scalar outside) {
  ir::IndexMap map = ir::identity_map(image.rank());
  Shape shape = pooled;
  for (int axis = 2; axis < image.rank(); ++axis) {
    const ops::Slide& slide = window[axis - 2];
    map[axis] = slide.index(axis, static_cast<int>(shape.size())) + ir::fixed_index(-slide.before);
    shape.push_back(slide.size);
  }
  return view(image, std::move(map), std::move(shape), outside);
}

// Where in the flattened input the first maximum of each window is.
Value winners(Value x, Value maxima, const ops::Pool2d& op, bool column_major) {
  const ops::Window window = ops::make_window(*op.window_dimensions, op.padding, op.strides, op.dilations);
  const Value places = positions(x.graph(), product(x.shape()));
  const Value elements = windows_of(widened(x), window, maxima.shape(), Scalar::lowest(widened(x).type()));
  const Value wins =
      map(ScalarOp::bit_or, {is_equal(elements, broadcast(widened(maxima), elements.shape(), axis_range(0, x.rank()))),
                             map(ScalarOp::not_equal, {elements, elements})});
  const Scalar nowhere = Scalar::highest(int64);
  const Value candidates =
      select(wins, windows_of(reshape(places, x.shape()), window, maxima.shape(), nowhere), nowhere);
  // The bound shows a format without int64 that the result fits.
  const Value first = min(reduce(Combiner::min, candidates, axis_range(x.rank(), candidates.rank())),
                          size_like(places, places.size(0)));
  if (!column_major) return first;
  Axes order = axis_range(0, x.rank());
  std::reverse(order.begin() + 2, order.end());
  return ops::gather(flat(transpose(reshape(places, ops::sizes_of(x, order)), order)), 0, first);
}

Results max_pool(Call& call) {
  const Value x = call.input(0);
  const bool column_major = call.flag("storage_order");
  const ops::Pool2d op = pooling(call, x, Pooling::max);
  const Value y = ir::apply(op, {x});
  return {y, call.wants_output(1) ? winners(x, y, op, column_major) : Value()};
}

Results max_unpool(Call& call) {
  const Value x = call.input(0);
  ops::check_shape({call.input(1, {int64}), "I"}, x.shape());
  const auto kernel = call.required<Integers>("kernel_shape");
  const Placement placement(call, plane_of(x), {kernel.begin(), kernel.end()});
  Shape shape = x.shape();
  for (int axis = 2; axis < x.rank(); ++axis) {
    const ops::Slide& slide = placement.window()[axis - 2];
    shape[axis] = (shape[axis] - 1) * slide.stride + slide.span() - slide.before - slide.after;
  }
  if (call.optional_input(2)) shape = call.sizes(2);
  const Value indices = in_range(call, "index", call.input(1), 0, product(shape) - 1);
  return reshape(ir::apply(ops::ScatterElements{}, {flat(zeros_like(x, shape)), flat(indices), flat(x)}), shape);
}

// Each element of each column is added to the pixel that a convolution would have read it from.
Results col2im(Call& call) {
  const Value columns = ranked_input(call, 0, 3);
  const Shape plane = call.sizes(1);
  const Shape kernel = call.sizes(2);
  const ops::Window window = Placement(call, plane, kernel).window();
  const int rank = static_cast<int>(plane.size());
  check(rank >= 1 && rank <= max_rank - 2, "image_shape is {}, but must have from 1 to {} sizes", plane, max_rank - 2);
  Shape blocks;
  ops::OverlapAdd op;
  for (int axis = 0; axis < rank; ++axis) {
    blocks.push_back(window[axis].positions(plane[axis]));
    op.axes.push_back({plane[axis], window[axis].before.force(), window[axis].stride, window[axis].dilation});
  }
  const Dim channels = columns.size(1) / product(kernel);
  ops::check_shape({columns, "input"}, {columns.size(0), channels * product(kernel), product(blocks)});
  const Value addends = columns.type() == boolean ? cast(columns, int32) : widened(columns);
  const Value terms =
      reshape(addends, ops::splice(ops::splice(kernel, rank, 0, blocks), 0, 0, {columns.size(0), channels}));
  return cast(ir::apply(std::move(op), {terms}), columns.type());
}

ops::Reduce over_plane(Call& call, ops::Reduction kind) {
  return {kind, axis_range(2, 2 + static_cast<int>(plane_of(call.input(0)).size())), true};
}

// The p-norm of x is the 2-norm of |x|^(p/2), to the power 2/p.
Value p_norm(Call& call, const ir::Operation& two_norm) {
  const Value x = call.input(0, float_types);
  const auto p = static_cast<double>(call.integer("p", 2));
  check(p > 0, "p is {}, but must be 1 or more", p);
  if (p == 2) return ir::apply(two_norm, {x});
  const Value roots = map(ScalarOp::pow, {map(ScalarOp::abs, widened(x)), p / 2});
  return cast(map(ScalarOp::pow, {ir::apply(two_norm, {roots}), 2 / p}), x.type());
}

Results lp_pool(Call& call) { return p_norm(call, pooling(call, call.input(0), Pooling::l2)); }
Results global_lp_pool(Call& call) { return p_norm(call, over_plane(call, ops::Reduction::l2)); }

Importer global_pool(ops::Reduction kind) {
  return [=](Call& call) { return ir::apply(over_plane(call, kind), {call.input(0, float_types)}); };
}

}  // namespace

ops::Window filter_window(Call& call, Value x, Value filter) { return filter_placement(call, x, filter).window(); }

Value convolution(Call& call, Value x, Value filter, Value bias) {
  Placement placement = filter_placement(call, x, filter);
  placement.pad_automatically();
  return ir::apply(
      ops::Conv2d{placement.padding(), placement.strides(), placement.dilations(), call.integer("group", 1)},
      {x, filter, bias});
}

Value average_pool(Call& call, Value x) {
  ops::Pool2d op = pooling(call, x, Pooling::average);
  op.counts_padding = call.flag("count_include_pad");
  return ir::apply(op, {x});
}

Family window_importers() {
  return {
      {"AveragePool", import_average_pool},
      {"Col2Im", col2im},
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
      {"GlobalAveragePool", global_pool(ops::Reduction::mean)},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool(ops::Reduction::max)},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace weft::onnx
