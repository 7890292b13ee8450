// Convolutions, MATMUL, pooling, and the operators that combine the elements along one axis. Factors are widened to the
// result's type and lose their zero points before any padding.
#include "formats/tosa/lowering/lowering.h"
#include "ops/convolution.h"
#include "ops/matrix.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace weft::tosa {
namespace {

// A negative `out_pad` cuts, as the IR's padding does. A positive one adds a border that holds only the bias.
Value transposed(Value image, Value filter, Value bias, const Window& window) {
  ir::Shape cut;
  ops::Pad border{ir::Shape(4), ir::Shape(4), PaddingMode::constant, Scalar::from_integer(widened(bias).type(), 0)};
  for (size_t side = 0; side < window.pad.size(); ++side) {
    cut.emplace_back(std::max<int64_t>(-window.pad[side], 0));
    (side % 2 == 0 ? border.beginning_padding : border.ending_padding)[side / 2 + 1] =
        std::max<int64_t>(window.pad[side], 0);
  }
  const ops::ConvTranspose2d convolution{.padding = cut,
                                         .strides = window.stride,
                                         .input_layout = InputLayout::nhwc,
                                         .filter_layout = ConvTranspose2dFilterLayout::ohwi};
  if (std::ranges::max(window.pad) <= 0) return ir::apply(convolution, {image, filter, bias});
  const Value sums = ir::apply(convolution, {widened(image), widened(filter)});
  return cast(ir::apply(border, {sums}) + widened(bias), bias.type());
}

ops::Pool2d pooling(ops::Pooling kind, const Window& window) {
  return {.kind = kind,
          .window_dimensions = dims(window.kernel),
          .padding = dims(window.pad),
          .strides = window.stride,
          .layout = InputLayout::nhwc};
}

Value pool(ops::Pooling kind, Value image, const Window& window) { return ir::apply(pooling(kind, window), {image}); }

Value integer_average(const Site& site, const Window& window) {
  const auto compute = [&](Value x, int64_t input_zero, int64_t output_zero, DataType) {
    return ir::apply(ops::IntegerAverage{pooling(ops::Pooling::average, window), input_zero, output_zero}, {x});
  };
  return with_zero_points(site[0], site.number(1, int32), site.number(2, int64), site.result_type(), compute);
}

Value reduce_axis(ops::Reduction kind, Value x, int axis) {
  return ir::apply(ops::Reduce{kind, ops::Axes{axis}, true}, {x});
}

Value extreme(const Site& site, Combiner combiner) {
  const auto combine = [&](Combiner which, Value x) {
    return reduce_axis(which == Combiner::max ? ops::Reduction::max : ops::Reduction::min, x, site.call.axis());
  };
  return site.ignores_nans() ? ignoring_nans(site[0], combiner, combine) : combine(combiner, site[0]);
}

Value argmax(const Site& site) {
  Value x = site[0];
  if (site.ignores_nans()) x = cast(map(ScalarOp::equal, {widened(x), widened(extreme(site, Combiner::max))}), int32);
  return ir::apply(ops::ArgMinMax{ops::Extreme::max, site.call.axis()}, {x});
}

}  // namespace

Value lower_convolution(const Site& site) {
  const Window window = site.call.window();
  const Value image = site.centred(0, 3, site.result_type());
  Value filter = site.centred(1, 4, site.result_type());
  const ir::Dim channels = site.call.output().shape.back();
  const Value bias = broadcast(site[2], {channels});
  if (site.call.op == Op::TRANSPOSE_CONV2D) return transposed(image, filter, bias, window);
  ops::Conv2d convolution{dims(window.pad),  window.stride,           window.dilation, 1,
                          InputLayout::nhwc, Conv2dFilterLayout::ohwi};
  if (site.call.op == Op::DEPTHWISE_CONV2D) {
    convolution.groups = site.call.input().shape.back();
    convolution.filter_layout = Conv2dFilterLayout::hwio;
    filter = reshape(filter, {filter.size(0), filter.size(1), 1, channels});
  }
  return ir::apply(convolution, {image, filter, bias});
}

Value lower_matrix(const Site& site) {
  const Value a = site.centred(0, 2, site.result_type());
  return ir::apply(ops::Matmul{}, {a, site.centred(1, 3, site.result_type())});
}

Value lower_pooling(const Site& site) {
  const Window window = site.call.window();
  if (site.call.op == Op::AVG_POOL2D) {
    return is_float(site[0].type()) ? pool(ops::Pooling::average, site[0], window) : integer_average(site, window);
  }
  const auto combine = [&](Combiner, Value x) { return pool(ops::Pooling::max, x, window); };
  return site.ignores_nans() ? ignoring_nans(site[0], Combiner::max, combine) : combine(Combiner::max, site[0]);
}

Value lower_reduction(const Site& site) {
  using enum ops::Reduction;
  const int axis = site.call.axis();
  // clang-format off
  switch (site.call.op) {
    case Op::ARGMAX: return argmax(site);
    case Op::REDUCE_ALL: return cast(reduce_axis(min, cast(site[0], uint8), axis), boolean);
    case Op::REDUCE_ANY: return cast(reduce_axis(max, cast(site[0], uint8), axis), boolean);
    case Op::REDUCE_MAX: return extreme(site, Combiner::max);
    case Op::REDUCE_MIN: return extreme(site, Combiner::min);
    case Op::REDUCE_PRODUCT: return reduce_axis(product, site[0], axis);
    default: return reduce_axis(sum, site[0], axis);
  }
  // clang-format on
}

}  // namespace weft::tosa
