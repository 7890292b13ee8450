#include "formats/tosa/writing/int64.h"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "export/basic.h"
#include "export/emit.h"
#include "export/folding.h"
#include "export/intervals.h"
#include "export/rules.h"
#include "ir/build.h"
#include "ir/range_check.h"
#include "ir/rewrite.h"
#include "passes/maps.h"

namespace weft::tosa::emitting {
namespace {

using exporter::Interval;
using exporter::scalar_op_of;
using ir::Node;
using ir::ScalarOp;
using ir::Value;

// The most terms of a sum whose low limbs, each below 2^16, still add up within int32. The high limb then has room for
// the carry.
constexpr double most_terms = 0x1p15;
constexpr double most_in_limbs = 0x1p46;

Value basic(ScalarOp op, DataType type, std::vector<Value> operands) {
  ir::Graph& graph = operands[0].graph();
  ir::Shape shape;
  for (const Value operand : operands) shape = *broadcast_shapes(shape, operand.shape());
  return add_basic(graph, exporter::Pointwise{op}, {type, std::move(shape)}, std::move(operands));
}

Value number_like(Value x, double number) {
  return exporter::scalar_literal(x.graph(), Scalar::from_real(x.type(), number));
}
Value binary(ScalarOp op, Value a, Value b) { return basic(op, is_comparison(op) ? boolean : a.type(), {a, b}); }
Value binary(ScalarOp op, Value a, double b) { return binary(op, a, number_like(a, b)); }
Value choose(Value condition, Value a, Value b) { return basic(ScalarOp::select, b.type(), {condition, a, b}); }
Value converted(Value x, DataType type) { return basic(ScalarOp::cast, type, {x}); }

// high * 2^16 + low, both int32, with `low` in [0, 2^16).
struct Limbs {
  static Limbs of(Value x) { return {binary(ScalarOp::shift_right, x, 16), binary(ScalarOp::bit_and, x, 0xffff)}; }

  static Limbs carrying(Value high, Value low) {
    const Limbs parts = of(low);
    return {binary(ScalarOp::add, high, parts.high), parts.low};
  }

  // By an int32 of at most 2^15.
  Limbs times(Value factor) const {
    return carrying(binary(ScalarOp::mul, high, factor), binary(ScalarOp::mul, low, factor));
  }
  Value sign() const { return choose(binary(ScalarOp::less, high, 0), number_like(high, -1), number_like(high, 1)); }

  // The quotient or the remainder, by long division of the magnitude. The divisor is an int32 from 1 to 2^15.
  Limbs divided(ScalarOp op, Value divisor) const {
    const Value own_sign = sign();
    const Limbs whole = times(own_sign);
    const Value rest = Limbs{binary(ScalarOp::rem, whole.high, divisor), whole.low}.low_bits();
    const Value last = binary(op, rest, divisor);
    return (op == ScalarOp::div ? Limbs{binary(op, whole.high, divisor), last} : of(last)).times(own_sign);
  }

  Value low_bits() const { return binary(ScalarOp::bit_or, binary(ScalarOp::shift_left, high, 16), low); }

  Value saturated() const {
    const Interval ends = Interval::of(int32);
    const Value floored = choose(binary(ScalarOp::less, high, -0x1p15), number_like(high, ends.low), low_bits());
    return choose(binary(ScalarOp::less, high, 0x1p15), floored, number_like(high, ends.high));
  }

  Value as_float32() const {
    return binary(ScalarOp::add, binary(ScalarOp::mul, converted(high, float32), 0x1p16), converted(low, float32));
  }

  Value high;
  Value low;
};

// Copies the graph node by node. Limbs that nothing turns out to need are left unreachable.
class Fitting {
 public:
  explicit Fitting(ir::Graph& graph)
      : graph_(graph), intervals_(graph, [](DataType type) { return type == int64 ? int32 : type; }) {}

  void run() {
    for (const Node* node : graph_.schedule()) {
      graph_.set_label(node->label);
      visit(*node);
    }
    std::vector<Value> outputs = graph_.outputs();
    for (Value& output : outputs) output = fits(output) ? copies_.at(output) : refused(output, output.node());
    graph_.set_outputs(std::move(outputs));
  }

 private:
  bool fits(Value x) const { return !x || x.type() != int64 || Interval::of(int32).contains(intervals_[x]); }
  bool has_limbs(Value x) const { return fits(x) || limbs_.contains(x); }
  Limbs limbs(Value x) const { return fits(x) ? Limbs::of(converted(copies_.at(x), int32)) : limbs_.at(x); }

  // The node, perhaps far back, at which a value that does not fit left int32.
  const Node& origin(Value x) const { return *origins_.at(x); }

  void visit(const Node& node) {
    const Value result(node);
    const auto wide = std::ranges::find_if_not(node.operands, [&](Value x) { return fits(x); });
    const bool inherits = wide != node.operands.end() && !origin(*wide).operands.empty();
    for (const Value value : node.values()) origins_[value] = inherits ? &origin(*wide) : &node;
    // A host op is refused in any case.
    if (node.is_host_op() || (wide == node.operands.end() && fits(result))) return copy(node);
    const std::optional<Limbs> exact = by_limbs(node);
    if (exact) limbs_[result] = *exact;
    if (keeps_saturation(node)) return copy(node);
    if (exact) {
      copies_[result] = converted(fits(result) ? exact->low_bits() : exact->saturated(), int64);
    } else if (const Value in_int32 = from_limbs(node)) {
      copies_[result] = in_int32;
    } else {
      copies_[result] = refused(wide != node.operands.end() ? *wide : result, node);
    }
  }

  void copy(const Node& node) {
    std::vector<Value> operands = node.operands;
    for (Value& operand : operands) operand = operand ? copies_.at(operand) : operand;
    const Node& copied = operands == node.operands ? node : graph_.add(node.operation, std::move(operands));
    for (const Value value : node.values()) copies_[value] = Value(copied, value.result());
  }

  // Whether saturated operands give the saturated result.
  bool keeps_saturation(const Node& node) const {
    const std::optional<ScalarOp> op = scalar_op_of(node);
    if (!op)
      return node.operands.empty() || exporter::is_movement(node) || node.name() == "reduceMax" ||
             node.name() == "reduceMin";
    // CAST saturates a float. An unsigned integer that may not fit is refused for its type.
    if (op == ScalarOp::cast) return node.operands[0].type() != int64;
    if (!is_comparison(*op)) return op == ScalarOp::min || op == ScalarOp::max || op == ScalarOp::select;
    const Interval ends = Interval::of(int32);
    return std::ranges::any_of(node.operands,
                               [&](Value x) { return Interval{ends.low + 1, ends.high - 1}.contains(intervals_[x]); });
  }

  // The exact int64 result, if the node is one that limbs can do and its result is small enough.
  std::optional<Limbs> by_limbs(const Node& node) const {
    if (Value(node).type() != int64 || intervals_[Value(node)].magnitude() > most_in_limbs || node.operands.empty() ||
        !std::ranges::all_of(node.operands, [&](Value x) { return has_limbs(x); })) {
      return std::nullopt;
    }
    const std::optional<ScalarOp> op = scalar_op_of(node);
    if (op == ScalarOp::select || exporter::is_movement(node))
      return Limbs{on_limb(node, &Limbs::high), on_limb(node, &Limbs::low)};
    if (op == ScalarOp::mul) return multiple(node.operands[0], node.operands[1]);
    if (op == ScalarOp::abs) return limbs(node.operands[0]).times(limbs(node.operands[0]).sign());
    if ((op == ScalarOp::div || op == ScalarOp::rem) && Interval{1, most_terms}.contains(intervals_[node.operands[1]]))
      return limbs(node.operands[0]).divided(*op, converted(copies_.at(node.operands[1]), int32));
    const bool is_short_sum =
        node.name() == "reduceSum" &&
        product(ops::sizes_of(node.operands[0], exporter::reduced_axes(node))).force() <= most_terms;
    if (op != ScalarOp::add && op != ScalarOp::sub && !is_short_sum) return std::nullopt;
    return Limbs::carrying(on_limb(node, &Limbs::high), on_limb(node, &Limbs::low));
  }

  // The same operation on one limb of each operand.
  Value on_limb(const Node& node, Value Limbs::* limb) const {
    std::vector<Value> operands;
    for (const Value x : node.operands)
      operands.push_back(exporter::is_selector(node, operands.size()) ? copies_.at(x) : limbs(x).*limb);
    const auto* original = node.as<exporter::Basic>();
    if (original == nullptr) return ir::apply(node.operation, std::move(operands));
    exporter::Basic::Kind kind = original->kind;
    if (auto* pad = std::get_if<exporter::Pad>(&kind)) {
      const int64_t value = pad->value.integer();
      pad->value = Scalar::from_integer(int32, limb == &Limbs::high ? value >> 16 : value & 0xffff);
    }
    return add_basic(graph_, std::move(kind), {int32, original->result.shape}, std::move(operands));
  }

  std::optional<Limbs> multiple(Value x, Value factor) const {
    if (intervals_[factor].magnitude() > intervals_[x].magnitude()) std::swap(x, factor);
    if (intervals_[factor].magnitude() > most_terms) return std::nullopt;
    return limbs(x).times(converted(copies_.at(factor), int32));
  }

  // A cast or a comparison of exact operands. Nothing for any other node.
  Value from_limbs(const Node& node) const {
    const std::optional<ScalarOp> op = scalar_op_of(node);
    if (!op || !std::ranges::all_of(node.operands, [&](Value x) { return has_limbs(x); })) return {};
    const DataType type = Value(node).type();
    const Limbs a = limbs(node.operands[0]);
    if (op == ScalarOp::cast)
      return type == int64 ? Value() : converted(is_float(type) ? a.as_float32() : a.low_bits(), type);
    if (!is_comparison(*op)) return {};
    const Limbs b = limbs(node.operands[1]);
    const Value is_tied = binary(ScalarOp::equal, a.high, b.high);
    return binary(*op, choose(is_tied, a.low, a.high), choose(is_tied, b.low, b.high));
  }

  // In place of `x`, which `user` needs exactly. What `user` reads stays in the graph, so that it is checked too.
  Value refused(Value x, const Node& user) {
    const Node& cause = origin(x).operands.empty() ? user : origin(x);
    const Interval bounds = intervals_[Value(origin(x))];
    std::vector<Value> operands;
    for (const Value operand : user.operands) {
      if (operand) operands.push_back(copies_.at(operand));
    }
    graph_.set_label(cause.label);
    const Overflow overflow{
        format("TOSA has no int64, and int32 cannot hold all from {} to {}; clamp the operands, or cast them to int32",
               Scalar::from_real(int64, bounds.low), Scalar::from_real(int64, bounds.high)),
        Value(user).tensor_type()};
    return Value(graph_.add(overflow, std::move(operands)));
  }

  ir::Graph& graph_;
  exporter::Intervals intervals_;
  std::unordered_map<Value, Value> copies_;  // Saturated, where they do not fit.
  std::unordered_map<Value, Limbs> limbs_;
  std::unordered_map<Value, const Node*> origins_;
};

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

constinit const ir::Definition Overflow::definition{
    "overflow", [](const void* self, ir::Operands) { return std::vector{static_cast<const Overflow*>(self)->result}; },
    nullptr, [](const void* self) { return static_cast<const Overflow*>(self)->reason; }};

void fold_casts_to_int64(ir::Graph& graph) {
  std::unordered_set<Value> unbounded;
  const auto fold = [&](Value value, const ir::Uses&) {
    const Node& node = value.node();
    if (value.depends_on_data()) return Value();
    const auto is_unbounded = [&](Value x) { return x && (is_float(x.type()) || unbounded.contains(x)); };
    if (value.type() != int64 || node.results.size() > 1 || std::ranges::none_of(node.operands, is_unbounded))
      return Value();
    const Value folded = exporter::is_broadcast(node) ? Value() : literal(graph, exporter::fold(value));
    unbounded.insert(folded ? folded : value);
    return folded;
  };
  ir::rewrite(graph, std::array{ir::Rule{"fold_casts_to_int64", fold}});
}

void fit_into_int32(ir::Graph& graph) { Fitting(graph).run(); }

void avoid_int64(ir::Graph& graph) {
  ir::rewrite(graph,
              std::array{ir::Rule{"index_in_int32", index_in_int32}, ir::Rule{"truncate_as_float", truncate_as_float}});
}

void clamp_before_offsets(ir::Graph& graph) {
  ir::rewrite(graph, std::array{ir::Rule{"clamp_before_offset", clamp_before_offset}});
}

}  // namespace weft::tosa::emitting
