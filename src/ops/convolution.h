// Convolution and its transpose. WebNN has two spatial axes; the IR also allows one or three, with longer or shorter
// lists. `padding` has a beginning and an end for each axis in turn: [top, bottom, left, right].
#pragma once

#include "ops/operator.h"
#include "weft/enums.h"

namespace weft::ops {

constexpr Signature convolution_signature(std::string_view name) {
  return {name,
          {{"input", floats_in_webnn, image_rank},
           {"filter", type_of("input"), image_rank},
           optional("bias", type_of("input"), rank(1))}};
}

// The filter holds all output channels, and the input channels of one group.
struct Conv2d {
  std::optional<Shape> padding{};
  std::optional<Integers> strides{};
  std::optional<Integers> dilations{};
  int64_t groups = 1;
  InputLayout input_layout = InputLayout::nchw;
  Conv2dFilterLayout filter_layout = Conv2dFilterLayout::oihw;

  static constexpr Signature signature = convolution_signature("conv2d");
  static constexpr std::tuple fields{
      Field{"padding", &Conv2d::padding},          Field{"strides", &Conv2d::strides},
      Field{"dilations", &Conv2d::dilations},      Field{"groups", &Conv2d::groups},
      Field{"inputLayout", &Conv2d::input_layout}, Field{"filterLayout", &Conv2d::filter_layout}};
  static const Definition definition;
  Shape infer(Argument input, Argument filter, Argument bias) const;
  Value lower(Value input, Value filter, Value bias) const;
};

// The filter holds all input channels, and the output channels of one group.
struct ConvTranspose2d {
  std::optional<Shape> padding{};
  std::optional<Integers> strides{};
  std::optional<Integers> dilations{};
  std::optional<Shape> output_padding{};
  std::optional<Shape> output_sizes{};  // In place of `output_padding`.
  int64_t groups = 1;
  InputLayout input_layout = InputLayout::nchw;
  ConvTranspose2dFilterLayout filter_layout = ConvTranspose2dFilterLayout::iohw;

  static constexpr Signature signature = convolution_signature("convTranspose2d");
  static constexpr std::tuple fields{
      Field{"padding", &ConvTranspose2d::padding},          Field{"strides", &ConvTranspose2d::strides},
      Field{"dilations", &ConvTranspose2d::dilations},      Field{"outputPadding", &ConvTranspose2d::output_padding},
      Field{"outputSizes", &ConvTranspose2d::output_sizes}, Field{"groups", &ConvTranspose2d::groups},
      Field{"inputLayout", &ConvTranspose2d::input_layout}, Field{"filterLayout", &ConvTranspose2d::filter_layout}};
  static const Definition definition;
  Shape infer(Argument input, Argument filter, Argument bias) const;
  Value lower(Value input, Value filter, Value bias) const;
};

Family convolution_family();

}  // namespace weft::ops
