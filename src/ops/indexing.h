// Gathers and scatters. An index is clamped to its axis, and counts from the end if negative.
#pragma once

#include "ops/operator.h"

namespace weft::ops {

constexpr Signature gather_signature(std::string_view name, Ranks indices, Ranks result) {
  return Signature(name, {{"input", stored_types, rank_from(1)}, {"indices", index_types, indices}})
      .giving(type_of("input"), result)
      .without_arithmetic();
}

constexpr Signature scatter_signature(std::string_view name, Ranks updates) {
  return Signature(name, {{"input", stored_types, rank_from(1)},
                          {"indices", index_types, rank_from(1)},
                          {"updates", type_of("input"), updates}})
      .without_arithmetic();
}

// The shape of the indices replaces `axis`.
struct Gather {
  int axis = 0;

  static constexpr Signature signature = gather_signature("gather", any_rank, any_rank);
  static constexpr std::tuple fields{Field{"axis", &Gather::axis}};
  static const Definition definition;
  Shape infer(Argument input, Argument indices) const;
  Value lower(Value input, Value indices) const;
};

// An index along `axis` for each element of the result. In the IR the indices may be shorter than the input on the
// other axes.
struct GatherElements {
  int axis = 0;

  static constexpr Signature signature = gather_signature("gatherElements", rank_from(1), rank_from(1));
  static constexpr std::tuple fields{Field{"axis", &GatherElements::axis}};
  static const Definition definition;
  Shape infer(Argument input, Argument indices) const;
  void check_webnn(Operands operands) const;
  Value lower(Value input, Value indices) const;
};

// The last axis of the indices holds a position along the input's leading axes.
struct GatherNd {
  static constexpr Signature signature = gather_signature("gatherND", rank_from(1), any_rank);
  static const Definition definition;
  Shape infer(Argument input, Argument indices) const;
  Value lower(Value input, Value indices) const;
};

// Writes where gatherElements would read. Of updates with the same index, the last stays.
struct ScatterElements {
  int axis = 0;
  bool is_distinct = false;  // As ir::Scatter's. It is no option: it changes no result, and users cannot promise it.

  static constexpr Signature signature = scatter_signature("scatterElements", rank_from(1));
  static constexpr std::tuple fields{Field{"axis", &ScatterElements::axis}};
  static const Definition definition;
  Shape infer(Argument input, Argument indices, Argument updates) const;
  void check_webnn(Operands operands) const;
  Value lower(Value input, Value indices, Value updates) const;
};

// Writes where gatherND would read.
struct ScatterNd {
  static constexpr Signature signature = scatter_signature("scatterND", any_rank);
  static const Definition definition;
  Shape infer(Argument input, Argument indices, Argument updates) const;
  Value lower(Value input, Value indices, Value updates) const;
};

Family indexing_family();

}  // namespace weft::ops
