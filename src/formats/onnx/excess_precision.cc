#include "formats/onnx/excess_precision.h"

#include <algorithm>

#include "formats/onnx/sequence.h"
#include "ir/build.h"

namespace weft::onnx {
namespace {

bool is_half(Value value) { return value && (value.type() == float16 || value.type() == bfloat16); }

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.type) > 0;
}

// These have nothing to round, so a table or a cache that is stored narrow stays so.
bool only_moves(const Node& node) {
  return is_one_of(node,
                   {"Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Pad", "Reshape",
                    "Slice", "Split", "Squeeze", "TensorScatter", "Tile", "Transpose", "Unsqueeze", "Where"});
}

// These would turn the excess into a whole step: in float16, 10 * 0.1 is 1, but unrounded it is 0.99976.
bool is_discontinuous(const Node& node) { return is_one_of(node, {"Ceil", "Floor", "Mod", "Round", "Sign"}); }

// Not imported again in float32: the nodes inside an If or a Loop each are, and a host op such as Unique would run
// twice.
bool is_imported_once(const Node& node) {
  const auto is_graph = [](const Attribute& attribute) { return std::holds_alternative<Subnetwork>(attribute.value); };
  return is_one_of(node, {"BitCast", "Compress", "Unique"}) || std::ranges::any_of(node.attributes, is_graph);
}

}  // namespace

std::optional<Scope> ExcessPrecision::wider_inputs(const Node& node, const Scope& scope, ir::Operands results) const {
  const std::vector<Value> inputs = look_up(node.inputs, scope);
  if (std::ranges::none_of(inputs, is_half) || std::ranges::any_of(inputs, is_sequence) ||
      std::ranges::any_of(results, is_sequence) || is_imported_once(node) || is_discontinuous(node)) {
    return std::nullopt;
  }
  const auto is_rounded = [&](Value value) { return unrounded_.contains(value); };
  const bool is_cast = is_one_of(node, {"Cast", "CastLike"});
  const bool gains =
      is_cast ? is_rounded(inputs[0]) && TypeSet{float32, float64}.contains(results[0].type())
              : std::ranges::any_of(results, is_half) && (!only_moves(node) || std::ranges::any_of(inputs, is_rounded));
  if (!gains) return std::nullopt;
  Scope wider;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Value input = inputs[position];
    wider[node.inputs[position]] =
        is_rounded(input) ? unrounded_.at(input) : (is_half(input) ? cast(input, float32) : input);
  }
  return wider;
}

Value ExcessPrecision::rounded(Value wide, DataType type) {
  const Value narrow = cast(wide, type);
  if (is_half(narrow) && wide.type() == float32) unrounded_[narrow] = wide;
  return narrow;
}

}  // namespace weft::onnx
