// An operator's attributes by name, for whatever prints or reads them as text.
#pragma once

#include <array>
#include <string_view>

#include "weft/tosa/attributes.h"

namespace weft::tosa {

// In the order of their numbers, from 1.
constexpr auto words(ResizeMode) { return std::to_array<std::string_view>({"nearest", "bilinear"}); }
constexpr auto words(NanPropagationMode) { return std::to_array<std::string_view>({"propagate", "ignore"}); }
constexpr auto words(RoundingMode) {
  return std::to_array<std::string_view>({"single_round", "inexact_round", "double_round"});
}

template <class T>
concept Choice = requires(T choice) { words(choice); };

// Calls visit(name, member) for each of an OpAttributes. TOSA 1.0 has no others, and will not grow.
template <class Attributes, class Visit>
void for_each_attribute(Attributes& attributes, const Visit& visit) {
  std::visit(
      [&]([[maybe_unused]] auto& kind) {
  // clang-format off
#define WEFT_VISIT(name) if constexpr (requires { kind.name; }) visit(#name, kind.name);
  WEFT_VISIT(axis) WEFT_VISIT(kernel) WEFT_VISIT(pad) WEFT_VISIT(out_pad) WEFT_VISIT(stride) WEFT_VISIT(dilation)
  WEFT_VISIT(inverse) WEFT_VISIT(local_bound) WEFT_VISIT(acc_type) WEFT_VISIT(min_val) WEFT_VISIT(max_val)
  WEFT_VISIT(nan_mode) WEFT_VISIT(round) WEFT_VISIT(perms) WEFT_VISIT(mode) WEFT_VISIT(scale32)
  WEFT_VISIT(rounding_mode) WEFT_VISIT(per_channel) WEFT_VISIT(input_unsigned) WEFT_VISIT(output_unsigned)
  WEFT_VISIT(operator_name) WEFT_VISIT(domain_name) WEFT_VISIT(implementation_attrs)
  WEFT_VISIT(then_graph) WEFT_VISIT(else_graph) WEFT_VISIT(cond_graph) WEFT_VISIT(body_graph)
#undef WEFT_VISIT
        // clang-format on
      },
      attributes);
}

// The operator's kind, as it is default-constructed.
OpAttributes default_attributes(Op op);

}  // namespace weft::tosa
