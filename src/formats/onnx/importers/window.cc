// Convolution and pooling.
#include "ops/window.h"

#include "formats/onnx/importers/common.h"
#include "ops/convolution.h"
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

Placement filter_placement(Call& call) {
  const Shape kernel = plane_of(call.input(1));
  const Shape declared = call.list("kernel_shape").value_or(kernel);
  check(equal(declared, kernel), "kernel_shape is {}, but W is {}", declared, call.input(1).tensor_type());
  check(call.input(0).rank() == call.input(1).rank(), "W ({}) must have the rank of X ({})",
        call.input(1).tensor_type(), call.input(0).tensor_type());
  return {call, plane_of(call.input(0)), kernel};
}

Results conv(Call& call) {
  Placement placement = filter_placement(call);
  placement.pad_automatically();
  return ir::apply(
      ops::Conv2d{placement.padding(), placement.strides(), placement.dilations(), call.integer("group", 1)},
      {call.input(0), call.input(1), call.optional_input(2)});
}

Results conv_transpose(Call& call) {
  Placement placement = filter_placement(call);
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

ops::Pool2d pooling(Call& call, Pooling kind) {
  const auto sizes = call.required<Integers>("kernel_shape");
  const Shape kernel(sizes.begin(), sizes.end());
  Placement placement(call, plane_of(call.input(0)), kernel);
  placement.pad_automatically();
  ops::Pool2d op{kind, kernel, placement.padding(), placement.strides(), placement.dilations()};
  if (call.flag("ceil_mode")) op.output_sizes = placement.positions_rounded_up();
  return op;
}

Results average_pool(Call& call) {
  ops::Pool2d op = pooling(call, Pooling::average);
  op.counts_padding = call.flag("count_include_pad");
  return ir::apply(std::move(op), {call.input(0)});
}

Results max_pool(Call& call) {
  call.ignore("storage_order");  // Of the indices, which are refused.
  return ir::apply(pooling(call, Pooling::max), {call.input(0)});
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

Results lp_pool(Call& call) { return p_norm(call, pooling(call, Pooling::l2)); }
Results global_lp_pool(Call& call) { return p_norm(call, over_plane(call, ops::Reduction::l2)); }

Importer global_pool(ops::Reduction kind) {
  return [=](Call& call) { return ir::apply(over_plane(call, kind), {call.input(0, float_types)}); };
}

}  // namespace

Family window_importers() {
  return {
      {"AveragePool", average_pool},
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
      {"GlobalAveragePool", global_pool(ops::Reduction::mean)},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool(ops::Reduction::max)},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
  };
}

}  // namespace weft::onnx
