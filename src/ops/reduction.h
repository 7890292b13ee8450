// Operators that combine elements along axes.
#pragma once

#include "ops/operator.h"

namespace weft::ops {

enum class Reduction { l1, l2, log_sum, log_sum_exp, max, mean, min, product, sum, sum_square };

// reduceL1, reduceL2 and so on. With no axes, each element is reduced alone.
struct Reduce {
  Reduction kind = Reduction::sum;
  std::optional<Axes> axes{};  // All if absent.
  bool keep_dimensions = false;

  static constexpr std::tuple fields{Field{"axes", &Reduce::axes}, Field{"keepDimensions", &Reduce::keep_dimensions}};
  const Definition& definition() const;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

enum class Extreme { min, max };

// argMin and argMax: the position of the first extreme, or of the first NaN.
struct ArgMinMax {
  Extreme kind = Extreme::max;
  int axis = 0;
  bool keep_dimensions = false;
  DataType output_data_type = int32;

  static constexpr std::tuple fields{Field{"axis", &ArgMinMax::axis, FieldUse::argument},
                                     Field{"keepDimensions", &ArgMinMax::keep_dimensions},
                                     Field{"outputDataType", &ArgMinMax::output_data_type}};
  const Definition& definition() const;
  TensorType infer(Argument input) const;
  Value lower(Value input) const;
};

struct CumulativeSum {
  int axis = 0;
  bool exclusive = false;
  bool reversed = false;

  static constexpr Signature signature{"cumulativeSum", {{"input", wide_numbers, rank_from(1)}}};
  static constexpr std::tuple fields{Field{"axis", &CumulativeSum::axis, FieldUse::argument},
                                     Field{"exclusive", &CumulativeSum::exclusive},
                                     Field{"reversed", &CumulativeSum::reversed}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

Family reduction_family();

}  // namespace weft::ops
