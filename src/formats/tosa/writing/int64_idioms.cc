#include "formats/tosa/writing/int64_idioms.h"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_map>
#include <utility>

#include "export/basic.h"
#include "export/rules.h"
#include "ir/build.h"
#include "ir/range_check.h"
#include "ir/rewrite.h"
#include "passes/maps.h"

namespace weft::tosa::emitting {
namespace {

using ir::ScalarOp;
using ir::Value;

// Whether the low bits of its result depend only on those of its operands.
bool keeps_low_bits(const ir::Node& node) {
  constexpr auto names =
      std::to_array<std::string_view>({"add", "sub", "mul", "neg", "cumulativeSum", "where", "concat", "expand",
                                       "reshape", "slice", "squeeze", "transpose", "unsqueeze"});
  return node.results[0].element == int64 && std::ranges::count(names, node.name()) > 0;
}

// Without a product, intervals and limbs do better: they are right for a bad index too.
Value index_in_int32(Value value, const ir::Uses&) {
  const auto* check = value.as<ir::RangeCheck>();
  if (check == nullptr || value.operand(0) != value.operand(1) || !std::in_range<int32_t>(check->high.force()))
    return {};
  const std::vector<const ir::Node*> nodes = ir::schedule(std::array{value.operand(0)}, std::not_fn(keeps_low_bits));
  const auto multiplies = [](const ir::Node* node) { return keeps_low_bits(*node) && node->name() == "mul"; };
  if (std::ranges::none_of(nodes, multiplies)) return {};
  std::unordered_map<Value, Value> in_int32;
  const auto as_int32 = [&](Value x) {
    const auto found = in_int32.find(x);
    return found != in_int32.end() ? found->second : (x.type() == int64 ? cast(x, int32) : x);
  };
  for (const ir::Node* node : nodes) {
    if (!keeps_low_bits(*node)) continue;
    std::vector<Value> operands = node->operands;
    std::ranges::transform(operands, operands.begin(), as_int32);
    in_int32[Value(*node)] = ir::apply(node->operation, std::move(operands));
  }
  return cast(as_int32(value.operand(0)), int64);
}

Value truncate_as_float(Value value, const ir::Uses&) {
  const Value whole = is_float(value.type()) ? passes::under_cast(value) : Value();
  const Value x = whole && whole.type() == int64 ? passes::under_cast(whole) : Value();
  if (!x || x.type() != float32) return {};
  const Value bounded = min(max(select(map(ScalarOp::equal, {x, x}), x, 0.0), -0x1p63), 0x1p63);
  const Value truncated =
      select(map(ScalarOp::less, {bounded, 0.0}), map(ScalarOp::ceil, bounded), map(ScalarOp::floor, bounded));
  return cast(truncated + 0.0, value.type());  // An integer has no -0.
}

// The second operand of a Pointwise, if it is a number that can be added to another without overflow.
std::optional<int64_t> second_number(Value value) {
  const std::optional<Scalar> number =
      value.operand(1).rank() == 0 ? passes::uniform_value(value.operand(1)) : std::nullopt;
  return number && std::in_range<int32_t>(number->integer()) ? std::optional(number->integer()) : std::nullopt;
}

Value clamp_before_offset(Value value, const ir::Uses&) {
  const std::optional<ScalarOp> op = exporter::scalar_op_of(value.node());
  if (value.type() != int64 || (op != ScalarOp::min && op != ScalarOp::max)) return {};
  const Value sum = value.operand(0);
  const std::optional<ScalarOp> shift = exporter::scalar_op_of(sum.node());
  if (shift != ScalarOp::add && shift != ScalarOp::sub) return {};
  const std::optional<int64_t> bound = second_number(value);
  const std::optional<int64_t> offset = second_number(sum);
  if (!bound || !offset) return {};
  const Scalar moved = Scalar::from_integer(int64, shift == ScalarOp::add ? *bound - *offset : *bound + *offset);
  const Value clamped = add_basic(exporter::Pointwise{*op}, value.shape(),
                                  {sum.operand(0), exporter::scalar_literal(value.graph(), moved)});
  return add_basic(exporter::Pointwise{*shift}, value.shape(), {clamped, sum.operand(1)});
}

}  // namespace

void avoid_int64(ir::Graph& graph) {
  ir::rewrite(graph,
              std::array{ir::Rule{"index_in_int32", index_in_int32}, ir::Rule{"truncate_as_float", truncate_as_float}});
}

void clamp_before_offsets(ir::Graph& graph) {
  ir::rewrite(graph, std::array{ir::Rule{"clamp_before_offset", clamp_before_offset}});
}

}  // namespace weft::tosa::emitting
