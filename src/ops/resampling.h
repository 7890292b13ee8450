// Changing the size of an image.
#pragma once

#include "ops/operator.h"
#include "weft/enums.h"

namespace weft::ops {

// Output i samples the input at (i + 0.5) * in / out - 0.5, clamped to the image. The IR allows any rank and any number
// of axes.
struct Resample2d {
  InterpolationMode mode = InterpolationMode::nearest_neighbor;
  std::optional<std::vector<double>> scales{};  // Rounded to float32.
  std::optional<Shape> sizes{};                 // In place of the scales.
  Axes axes{2, 3};

  static constexpr Signature signature{
      "resample2d", {{"input", {number_types, webnn_floats | TypeSet{int8, uint8}}, {any_rank.ir, image_rank.webnn}}}};
  static constexpr std::tuple fields{Field{"mode", &Resample2d::mode}, Field{"scales", &Resample2d::scales},
                                     Field{"sizes", &Resample2d::sizes}, Field{"axes", &Resample2d::axes}};
  static const Definition definition;
  Shape infer(Argument input) const;
  void check_webnn(Operands operands) const;
  Value lower(Value input) const;
};

// image[below] * (1 - weights) + image[above] * weights along one axis: the step of linear resampling, which an engine
// may do in one pass. Its operands are those four, of which the last three are vectors; the indices are int64 and lie
// inside the axis. Only lowerings make it.
struct Interpolate {
  int axis = 0;

  static const ir::Definition definition;
};

Family resampling_family();

}  // namespace weft::ops
