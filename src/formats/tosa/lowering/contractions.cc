// Convolutions and MATMUL. Factors are widened to the result's type and lose their zero points before any padding.
#include "formats/tosa/lowering/lowering.h"
#include "ops/convolution.h"
#include "ops/matrix.h"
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

}  // namespace weft::tosa
