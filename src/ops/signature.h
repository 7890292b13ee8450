// What an operator accepts and gives. It drives validation, op_support_limits and the manual's table.
//
// Every rule comes twice: the IR's, which readers build against, and WebNN's stricter one for the public builder.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <string_view>

#include "base/data_type.h"
#include "base/limits.h"

namespace weft::ops {

struct Types {
  TypeSet ir{};
  TypeSet webnn{};
  std::string_view same_as{};  // An earlier operand that has the same type, in place of the sets.
};

constexpr Types type_of(std::string_view operand) { return {.same_as = operand}; }

inline constexpr TypeSet webnn_floats{float32, float16};
inline constexpr TypeSet webnn_types = webnn_floats | TypeSet{int32, uint32, int64, uint64, int8, uint8};
inline constexpr TypeSet packed_types{int4, uint4};

inline constexpr Types anything{any_type, webnn_types};
// For operators that only move or convert elements.
inline constexpr Types stored_types{any_type, webnn_types | packed_types};
inline constexpr Types numbers{number_types, webnn_types};
inline constexpr Types floats{float_types, webnn_floats};
inline constexpr Types floats_in_webnn{number_types, webnn_floats};
inline constexpr Types signed_numbers{number_types, webnn_floats | TypeSet{int8, int32, int64}};
inline constexpr Types wide_numbers{number_types, webnn_floats | TypeSet{int32, uint32, int64, uint64}};
inline constexpr Types truths{{boolean, uint8}, {uint8}};
inline constexpr Types index_types{integer_types, {int32, uint32, int64}};

struct RankRange {
  int min = 0;
  int max = max_rank;

  constexpr bool contains(int rank) const { return rank >= min && rank <= max; }
};

struct Ranks {
  RankRange ir{};
  RankRange webnn{};
};

constexpr Ranks rank(int min, int max) { return {{min, max}, {min, max}}; }
constexpr Ranks rank(int exactly) { return rank(exactly, exactly); }
constexpr Ranks rank_from(int min) { return rank(min, max_rank); }
inline constexpr Ranks any_rank{};
// A batch, channels and two spatial axes; in the IR, from one to three.
inline constexpr Ranks image_rank{{3, 5}, {4, 4}};

enum class Presence {
  required,
  optional,  // A null Value when absent. Trailing ones may be left out.
  repeated,  // One or more, all of one type.
};

struct Parameter {
  std::string_view name{};
  Types types{};
  Ranks ranks{};
  Presence presence = Presence::required;
};

constexpr Parameter optional(std::string_view name, Types types, Ranks ranks) {
  return {name, types, ranks, Presence::optional};
}

class Signature {
 public:
  // Unless `giving` says otherwise, results have the type and the range of ranks of the first operand.
  constexpr Signature(std::string_view name, std::initializer_list<Parameter> operands)
      : name_(name), count_(operands.size()) {
    std::ranges::copy(operands, operands_.begin());
    result_ = {"output", type_of(operands_[0].name), operands_[0].ranks};
  }

  constexpr Signature giving(Types types, Ranks ranks) const {
    Signature changed = *this;
    changed.result_.types = types;
    changed.result_.ranks = ranks;
    return changed;
  }

  // For an operator that only moves or converts elements. All others compute float16 and bfloat16 in float32.
  constexpr Signature without_arithmetic() const {
    Signature changed = *this;
    changed.is_arithmetic_ = false;
    return changed;
  }

  constexpr std::string_view name() const { return name_; }
  constexpr std::span<const Parameter> operands() const { return {operands_.data(), count_}; }
  constexpr const Parameter& result() const { return result_; }
  constexpr bool is_arithmetic() const { return is_arithmetic_; }

  // The position of the operand called `name`, or the number of operands.
  constexpr size_t position(std::string_view name) const {
    size_t position = 0;
    while (position < count_ && operands_[position].name != name) ++position;
    return position;
  }

  // With `same_as` looked up.
  constexpr const Types& types(const Parameter& parameter) const {
    return parameter.types.same_as.empty() ? parameter.types : types(operands_[position(parameter.types.same_as)]);
  }

 private:
  std::string_view name_;
  std::array<Parameter, 8> operands_{};
  size_t count_;
  Parameter result_{};
  bool is_arithmetic_ = true;
};

}  // namespace weft::ops
