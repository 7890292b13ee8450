// averagePool2d, l2Pool2d and maxPool2d. As with convolution, the IR also allows one or three spatial axes.
#pragma once

#include "ops/operator.h"
#include "weft/enums.h"

namespace weft::ops {

enum class Pooling { average, l2, max };

struct Pool2d {
  Pooling kind = Pooling::average;
  std::optional<Shape> window_dimensions{};  // The whole plane if absent.
  std::optional<Shape> padding{};            // A beginning and an end for each axis in turn.
  std::optional<Integers> strides{};
  std::optional<Integers> dilations{};
  InputLayout layout = InputLayout::nchw;
  RoundingType output_shape_rounding = RoundingType::floor;
  std::optional<Shape> output_sizes{};  // In place of the rounding. The IR lets each axis round its own way.
  bool counts_padding = false;          // In an average. What rounding up adds beyond the padding never counts.

  static constexpr std::tuple fields{Field{"windowDimensions", &Pool2d::window_dimensions},
                                     Field{"padding", &Pool2d::padding},
                                     Field{"strides", &Pool2d::strides},
                                     Field{"dilations", &Pool2d::dilations},
                                     Field{"layout", &Pool2d::layout},
                                     Field{"outputShapeRounding", &Pool2d::output_shape_rounding},
                                     Field{"outputSizes", &Pool2d::output_sizes},
                                     Field{"countsPadding", &Pool2d::counts_padding, FieldUse::internal}};
  const Definition& definition() const;
  Shape infer(Argument input) const;
  void check_webnn(Operands operands) const;
  Value lower(Value input) const;
};

Family pooling_family();

}  // namespace weft::ops
