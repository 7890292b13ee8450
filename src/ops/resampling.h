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

// TensorFlow's resampling of an nhwc image. Output i samples the input at i * in / out, or as the flags say. Integers
// are rounded as TensorFlow Lite's reference kernels round them. It is an internal operator.
struct ResizeImage {
  static const ir::Definition definition;
  InterpolationMode mode = InterpolationMode::linear;
  Dim height{};
  Dim width{};
  bool aligns_corners = false;   // i * (in - 1) / (out - 1)
  bool has_half_pixels = false;  // (i + 0.5) * in / out - 0.5

  std::vector<TensorType> infer(Operands operands) const;
  std::vector<Value> lower(Operands operands) const;
  void add_to(ir::Key& key) const { key.add(mode, height, width, aligns_corners, has_half_pixels); }
};

// Along one axis, result[i] = sum over t of image[indices[i, t]] * weights[i, t]: the step of every resampling but the
// nearest, which an engine may do in one pass. Its operands are those three. The indices are int64 and lie inside the
// axis. The result has the weights' type, to which the image is cast. It is an internal operator.
struct Interpolate {
  int axis = 0;

  static const ir::Definition definition;
};

// The same with two taps, from vectors: image[below] * (1 - shares) + image[above] * shares.
Value interpolate_between(Value image, int axis, Value below, Value above, Value shares);

// Whether a value is a resample2d that repeats each element a whole number of times along each axis.
bool only_repeats(Value value);

// The type in which an image is interpolated.
DataType interpolated_type(DataType image);

// The axes that change, in the order in which to resample them. An inner axis is the slow one, so it comes when the
// image is smallest.
Axes resampling_order(const Shape& before, const Shape& after);

Family resampling_family();

}  // namespace weft::ops
