#include "formats/tosa/writer.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "export/basic.h"
#include "export/emit.h"
#include "export/rules.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/writing/emitter.h"
#include "formats/tosa/writing/int64.h"
#include "ir/build.h"
#include "ir/range_check.h"
#include "weft/tosa/builder.h"

namespace weft::tosa {
namespace {

using emitting::carried_as;
using emitting::Emitter;
using emitting::Handle;
using emitting::Sizes;
using emitting::sizes_of;
using ir::ScalarOp;
using ir::Value;

struct Spelling {
  OperatorKind kind;
  TypeSet types;
  std::optional<OperatorKind> logical_kind{};
};

// Null if TOSA lacks it.
const Spelling* spelling_of(ScalarOp op) {
  constexpr TypeSet reals{float16, float32};
  constexpr TypeSet numbers = reals | TypeSet{int32, int64};
  constexpr TypeSet bits{boolean, int8, int16, int32, int64};
  using enum ScalarOp;
  static const std::map<ScalarOp, Spelling> table{
      {cast, {kind::Cast{}, any_type}},
      {neg, {kind::Negate{}, reals}},
      {abs, {kind::Abs{}, numbers}},
      {bit_not, {kind::BitwiseNot{}, bits, kind::LogicalNot{}}},
      {ceil, {kind::Ceil{}, reals}},
      {floor, {kind::Floor{}, reals}},
      {sqrt, {kind::Rsqrt{}, {float32}}},
      {exp, {kind::Exp{}, reals}},
      {log, {kind::Log{}, reals}},
      {sin, {kind::Sin{}, reals}},
      {cos, {kind::Cos{}, reals}},
      {tanh, {kind::Tanh{}, reals}},
      {erf, {kind::Erf{}, reals}},
      {sigmoid, {kind::Sigmoid{}, reals}},
      {add, {kind::Add{}, numbers}},
      {sub, {kind::Sub{}, numbers}},
      {mul, {kind::Mul{}, numbers}},
      {div, {kind::IntDiv{}, {float32, int32, int64}}},
      {rem, {kind::IntDiv{}, {int32, int64}}},
      {pow, {kind::Pow{}, {float32}}},
      {min, {kind::Minimum{}, numbers}},
      {max, {kind::Maximum{}, numbers}},
      {bit_and, {kind::BitwiseAnd{}, bits, kind::LogicalAnd{}}},
      {bit_or, {kind::BitwiseOr{}, bits, kind::LogicalOr{}}},
      {bit_xor, {kind::BitwiseXor{}, bits, kind::LogicalXor{}}},
      {shift_left, {kind::LogicalLeftShift{}, {int8, int16, int32}}},
      {shift_right, {kind::ArithmeticRightShift{}, {int8, int16, int32}}},
      {equal, {kind::Equal{}, numbers}},
      {less, {kind::Greater{}, numbers}},
      {less_equal, {kind::GreaterEqual{}, numbers}},
      {select, {kind::Select{}, reals | bits | TypeSet{uint8}}},
  };
  const auto found = table.find(op);
  return found != table.end() ? &found->second : nullptr;
}

TypeSet types_of(ScalarOp op) { return spelling_of(op) != nullptr ? spelling_of(op)->types : TypeSet(); }

// POW is defined only for a positive base.
Value legalize_scalar_op(ScalarOp op, ir::Operands arguments) {
  if (op != ScalarOp::pow || arguments[0].type() != float32) return {};
  const auto less = [](ir::MapOperand a, ir::MapOperand b) { return map(ScalarOp::less, {a, b}); };
  const auto is_whole = [](Value x) { return map(ScalarOp::equal, {map(ScalarOp::floor, x), x}); };
  const Value x = arguments[0];
  const Value y = arguments[1];
  const Value is_zero = map(ScalarOp::equal, {x, 0.0});
  const Value power = exporter::pointwise(op, float32, std::array{select(is_zero, 1.0, map(ScalarOp::abs, x)), y});
  const auto real = [](double value) { return Scalar::from_real(float32, value); };
  const Value of_zero =
      select(less(y, 0.0), std::numeric_limits<double>::infinity(), select(less(0.0, y), 0.0, real(1)));
  const Value sign =
      select(is_whole(y), select(is_whole(y * 0.5), 1.0, real(-1)), std::numeric_limits<double>::quiet_NaN());
  return select(is_zero, of_zero, select(less(x, 0.0), power * sign, power));
}

constexpr exporter::Target target{emitting::has_operator, types_of, InputLayout::nhwc, legalize_scalar_op};

bool is_constant_with_repeats(Value indices) {
  const auto* literal = indices.as<ir::Literal>();
  if (literal == nullptr) return false;
  std::unordered_set<int64_t> seen;
  for (int64_t index = 0; index < literal->data.descriptor().element_count(); ++index) {
    if (!seen.insert(literal->data.element(index).integer()).second) return true;
  }
  return false;
}

// Writes one basic operation.
class BasicWriter {
 public:
  BasicWriter(Emitter& out, Value result, bool is_magnified)
      : out_(out),
        result_(result),
        type_(carried_as(result.type())),
        shape_(sizes_of(result.shape())),
        is_magnified_(is_magnified) {}

  Handle operator()(const exporter::Pointwise& pointwise) const {
    const ScalarOp op = pointwise.op;
    const DataType type = result_.node().operands.back().type();
    carried_as(type);
    if (!target.has(op, type)) fail(ErrorKind::unsupported, "TOSA has no {} of {}", info(op).name, type);
    std::vector<Handle> x;
    for (const Value operand : result_.node().operands) {
      x.push_back(out_.handle(operand, operand.rank() == 0 ? Sizes(shape_.size(), 1) : sizes_of(operand.shape())));
    }
    const Spelling& spelling = *spelling_of(op);
    const auto zero = [&](DataType of) { return out_.number(Scalar::from_integer(of, 0)); };
    if (op == ScalarOp::cast) return cast(x[0]);
    if (op == ScalarOp::sqrt) return square_root(out_, x[0], is_magnified_);
    if (op == ScalarOp::div && is_float(type)) return quotient(out_, x[0], x[1], is_magnified_);
    if (op == ScalarOp::rem)
      return finish(kind::Sub{}, {x[0], finish(kind::Mul{}, {finish(spelling.kind, x), x[1], zero(int8)})});
    if (op == ScalarOp::mul) x.push_back(zero(int8));
    if (op == ScalarOp::neg) x.resize(3, zero(type));
    if (op == ScalarOp::less || op == ScalarOp::less_equal) std::swap(x[0], x[1]);
    return finish(type == boolean ? spelling.logical_kind.value_or(spelling.kind) : spelling.kind, x);
  }

  Handle operator()(exporter::Reshape) const { return out_.handle(result_.operand(0), shape_); }

  Handle operator()(exporter::Expand) const {
    const Handle x = source();
    Sizes multiples(shape_.size());
    std::ranges::transform(shape_, x.shape, multiples.begin(),
                           [](int64_t to, int64_t from) { return from == to ? 1 : to; });
    return finish(kind::Tile{}, {x, out_.list(multiples)});
  }

  Handle operator()(const exporter::Transpose& transpose) const {
    return finish(kind::Transpose{Axes(transpose.order)}, {source()});
  }

  // SLICE has no strides, so x[::3] is written as reshape(x, [n, 3])[:, 0].
  Handle operator()(const exporter::Slice& slice) const {
    Sizes spans(shape_.size());
    std::ranges::transform(shape_, slice.steps, spans.begin(),
                           [](int64_t count, int64_t step) { return (count - 1) * step + 1; });
    Handle x = out_.slice(source(), sizes_of(slice.starts), spans);
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const int64_t step = slice.steps[axis];
      if (step == 1) continue;
      Sizes amounts(2 * shape_.size());
      amounts[2 * axis + 1] = step - 1;
      Sizes rows{1, step, 1};
      spans[axis] = shape_[axis];
      for (size_t other = 0; other < spans.size(); ++other) rows[other <= axis ? 0 : 2] *= spans[other];
      x = out_.reshape(out_.pad(x, amounts, Scalar::from_integer(type_, 0)), rows);
      x = out_.reshape(out_.slice(x, {0, 0, 0}, {rows[0], 1, rows[2]}), spans);
    }
    return x;
  }

  Handle operator()(const exporter::Reverse& reverse) const {
    Handle x = source();
    for (const int axis : reverse.axes) x = finish(kind::Reverse{axis}, {x});
    return x;
  }

  Handle operator()(const exporter::Pad& pad) const {
    Sizes amounts;
    for (size_t axis = 0; axis < shape_.size(); ++axis)
      amounts.insert(amounts.end(), {pad.before[axis].force(), pad.after[axis].force()});
    return out_.pad(source(), amounts, pad.value);
  }

  // Level 8K allows no more than this in a list.
  Handle operator()(exporter::Concat concat) const {
    constexpr size_t most = 64;
    std::vector<Handle> parts;
    Sizes shape = shape_;
    shape[concat.axis] = 0;
    for (const Value part : result_.node().operands) {
      if (parts.size() == most) parts = {out_.apply(kind::Concat{concat.axis}, parts, type_, shape)};
      parts.push_back(out_.handle(part));
      shape[concat.axis] += parts.back().shape[concat.axis];
    }
    return finish(kind::Concat{concat.axis}, parts);
  }

  Handle operator()(exporter::GatherRows) const { return pick(kind::Gather{}); }

  Handle operator()(const exporter::ScatterRows& scatter) const {
    if (scatter.combiner) fail(ErrorKind::unsupported, "TOSA has no scatter that combines");
    if (result_.operand(1).size(0).force() > shape_[0] || is_constant_with_repeats(result_.operand(1)))
      fail(ErrorKind::unsupported, "TOSA has no scatter that repeats an index");
    return pick(kind::Scatter{});
  }

  Handle operator()(exporter::OfDynamicSizes auto) const {
    fail(ErrorKind::unsupported, "TOSA has no dynamic dimensions");
  }

 private:
  Handle source() const { return out_.handle(result_.operand(0)); }
  Handle finish(const OperatorKind& kind, const std::vector<Handle>& inputs) const {
    return out_.apply(kind, inputs, type_, shape_);
  }

  // GATHER and SCATTER have a batch, here of one, and do not take truth values.
  Handle pick(const OperatorKind& kind) const {
    std::vector<Handle> inputs;
    for (const Value operand : result_.node().operands) {
      Sizes shape = sizes_of(operand.shape());
      shape.insert(shape.begin(), 1);
      inputs.push_back(out_.handle(operand, shape));
      if (operand.type() == boolean) inputs.back() = out_.cast(inputs.back(), int8);
    }
    return out_.cast(out_.reshape(out_.apply(kind, inputs, inputs[0].type, {1, shape_[0], shape_[1]}), shape_), type_);
  }

  // CAST rounds a float, so its fraction is dropped first.
  Handle cast(const Handle& x) const {
    if (x.type == boolean || is_float(type_)) return out_.cast(x, type_);
    if (!is_float(x.type)) return out_.wrap(x, result_.type());
    const Handle is_negative =
        out_.apply(kind::Greater{}, {out_.number(Scalar::from_integer(x.type, 0), shape_.size()), x}, boolean, shape_);
    return out_.cast(
        out_.apply(kind::Select{}, {is_negative, out_.apply(kind::Ceil{}, {x}), out_.apply(kind::Floor{}, {x})}, x.type,
                   shape_),
        type_);
  }

  Emitter& out_;
  Value result_;
  DataType type_;
  Sizes shape_;
  bool is_magnified_;
};

Handle write_node(Emitter& out, const ir::Node& node, bool is_magnified) {
  if (const auto* overflow = node.as<emitting::Overflow>()) throw Error(ErrorKind::unsupported, overflow->reason);
  if (const auto* basic = node.as<exporter::Basic>())
    return std::visit(BasicWriter(out, Value(node), is_magnified), basic->kind);
  if (!emitting::has_operator(node)) fail(ErrorKind::unsupported, "weft does not write {} as TOSA", node.name());
  return emitting::write_operator(out, node);
}

// A file may use one name in several blocks, and several names for one variable. Here each thing has one of its own.
class Rebuilder {
 public:
  explicit Rebuilder(const Network& network) : network_(network) {
    exporter::Names regions;
    for (const Body& body : network.bodies) regions_[&body] = regions.take(regions_.empty() ? "main" : body.region);
    // The model's inputs and outputs have the first choice.
    for (const Symbol* input : network.bodies.front().inputs) name_of(*input);
    for (const Symbol* output : network.bodies.front().outputs) name_of(*output);
  }

  std::vector<std::byte> build() && {
    for (const Body& body : network_.bodies) add(body);
    return builder_.build();
  }

 private:
  const std::string& name_of(const Symbol& symbol) {
    const auto [entry, is_new] = symbols_.try_emplace(&symbol);
    if (is_new) entry->second = names_.take(symbol.name);
    return entry->second;
  }

  Declaration declare(const Symbol& symbol) {
    const bool has_data = symbol.is_constant() || (symbol.is_variable() && !symbol.data.empty());
    return {name_of(symbol),
            symbol.type,
            {symbol.shape.begin(), symbol.shape.end()},
            symbol.data.first(has_data ? stored_bytes(symbol.type, symbol.count) : 0)};
  }

  OperatorKind kind_of(const Call& call) const {
    if (call.bodies.empty()) return *call.attributes;
    const std::string& first = regions_.at(call.bodies[0]);
    const std::string& second = regions_.at(call.bodies[1]);
    if (call.op == Op::COND_IF) return kind::CondIf{first, second};
    return kind::WhileLoop{first, second};
  }

  void add(const Body& body) {
    builder_.region(regions_.at(&body));
    for (const Symbol* input : body.inputs) builder_.input(declare(*input));
    for (const Symbol* borrowed : body.borrowed) {
      if (borrowed->is_variable()) builder_.variable(declare(*borrowed));
    }
    for (const Call& call : body.calls) {
      std::vector<std::string> inputs;
      std::vector<Declaration> outputs;
      for (const Symbol* input : call.inputs) inputs.push_back(name_of(*input));
      for (const Symbol* output : call.outputs) outputs.push_back(declare(*output));
      builder_.add(kind_of(call), inputs, outputs);
    }
    for (const Symbol* output : body.outputs) builder_.output(name_of(*output));
  }

  const Network& network_;
  Builder builder_;
  exporter::Names names_;
  std::unordered_map<const Symbol*, std::string> symbols_;
  std::unordered_map<const Body*, std::string> regions_;
};

}  // namespace

std::vector<std::byte> encode(ir::Graph& graph, exporter::Interface interface, exporter::IntegerExport& integers) {
  emitting::avoid_int64(graph);
  ir::drop_range_checks(graph);
  use_integers(graph, interface, target, {.is_fixed_point = true}, integers);
  emitting::lower_quantized_operators(graph);
  emitting::fold_casts_to_int64(graph);
  legalize(graph, target);
  emitting::clamp_before_offsets(graph);
  emitting::fit_into_int32(graph);
  const std::unordered_set<Value> magnified = emitting::magnified_values(graph);
  Emitter out(interface);
  exporter::emit_all(graph, interface, file_kind, out, [&](Emitter& to, const ir::Node& node) {
    return write_node(to, node, magnified.contains(Value(node)));
  });
  return out.build();
}

std::vector<std::byte> rebuild(const Network& network) { return Rebuilder(network).build(); }

}  // namespace weft::tosa
