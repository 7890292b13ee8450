#include "api/node_calls.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/webnn/options.h"
#include "ir/tape.h"
#include "ops/catalog.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/slicing.h"

namespace weft {
namespace {

using ir::Dim;
using ir::ScalarOp;

constexpr std::string_view dynamic_sizes = "way to compute this from free sizes; fix the inputs' shapes";

void require(bool is_expressible, std::string_view what) {
  if (!is_expressible) fail(ErrorKind::unsupported, "WebNN has no {}", what);
}

std::string_view operator_for(ScalarOp op, DataType type) {
  static const std::map<ScalarOp, std::string_view> renamed{{ScalarOp::round_even, "roundEven"},
                                                            {ScalarOp::not_equal, "notEqual"},
                                                            {ScalarOp::less, "lesser"},
                                                            {ScalarOp::less_equal, "lesserOrEqual"},
                                                            {ScalarOp::select, "where"}};
  static const std::map<ScalarOp, std::string_view> logical{{ScalarOp::bit_not, "logicalNot"},
                                                            {ScalarOp::bit_and, "logicalAnd"},
                                                            {ScalarOp::bit_or, "logicalOr"},
                                                            {ScalarOp::bit_xor, "logicalXor"}};
  if (type == boolean && logical.contains(op)) return logical.at(op);
  return renamed.contains(op) ? renamed.at(op) : info(op).name;
}

Dim length(const ir::IndexExpr& index, const ir::Shape& loops) {
  return index.terms.empty() ? 1 : loops[index.terms[0].loop];
}

}  // namespace

Dimension NodeCalls::dimension(Dim size) const {
  const std::optional<int> slot = ir::Tape::slot(ir::Tape::simplest(size));
  if (!slot) return size.example();
  return *slot < std::ssize(input_sizes_) ? input_sizes_[*slot] : Dimension();
}

std::vector<Operand> NodeCalls::restate(const ir::Node& node, const std::vector<Operand>& operands) {
  try {
    if (node.is_primitive() || node.as<ops::Reshape>() != nullptr) return {primitive(node, operands)};
    require(ops::find_operator(node.name()) != nullptr, "such operator");
    return apply(node.operation, operands);
  } catch (const Error& error) {
    const std::string call = ir::describe_call(node.name(), label_);
    if (std::string_view(error.what()).starts_with(call)) throw;
    fail(error.kind(), "{}: {}", call, error.what());
  }
}

std::vector<Operand> NodeCalls::apply(const ir::Operation& operation, const std::vector<Operand>& operands) {
  const auto& definition = static_cast<const ops::Definition&>(operation.definition());
  const std::span<const ops::Parameter> parameters = definition.signature->operands();
  std::vector<NamedOperand> named;
  named.reserve(operands.size());
  for (const Operand& operand : operands) {
    named.push_back({std::string(parameters[std::min(named.size(), parameters.size() - 1)].name), operand});
  }
  const auto size_in_slot = [&](int slot) {
    require(slot < std::ssize(input_sizes_), dynamic_sizes);
    return input_sizes_[slot];
  };
  return builder_.apply(definition.name, named, webnn::options_of(operation, size_in_slot), label_);
}

Operand NodeCalls::apply(std::string_view name, const std::vector<Operand>& operands) {
  const ops::Definition* definition = ops::find_operator(name);
  require(definition != nullptr, format("element-wise {}", name));
  return apply(definition->with_defaults(definition->kind), operands)[0];
}

Operand NodeCalls::reshape(const Operand& source, const ir::Shape& shape) {
  Dimensions sizes;
  for (const Dim size : shape) sizes.push_back(dimension(size));
  require(std::ranges::count(sizes, Dimension()) <= 1, dynamic_sizes);
  return builder_.reshape(source, sizes, {label_});
}

Operand NodeCalls::scalar(Scalar value) {
  std::array<std::byte, sizeof(double)> bytes{};
  value.store(bytes.data());
  return builder_.constant({stored_as(value.type())}, std::span(bytes).first(element_size(value.type())));
}

Operand NodeCalls::primitive(const ir::Node& node, const std::vector<Operand>& operands) {
  if (const auto* op = node.as<ir::Map>()) return map(*op, operands);
  if (const auto* op = node.as<ir::View>()) return view(*op, node.operands[0].shape(), operands[0]);
  if (const auto* op = node.as<ir::Concat>()) return apply(ops::Concat{op->axis}, operands)[0];
  if (const auto* op = node.as<ir::Reduce>()) return reduce(*op, node.operands[0].shape(), operands[0]);
  if (const auto* op = node.as<ir::Gather>()) return gather(*op, operands);
  if (const auto* op = node.as<ir::Scan>(); op != nullptr && op->combiner == ir::Combiner::sum) {
    return apply(ops::CumulativeSum{op->axis, op->exclusive, op->reversed}, operands)[0];
  }
  require(node.as<ir::Reshape>() != nullptr || node.as<ops::Reshape>() != nullptr, "such operator");
  return reshape(operands[0], node.results[0].shape);
}

Operand NodeCalls::map(const ir::Map& map, const std::vector<Operand>& operands) {
  std::vector<Operand> values;
  for (const ir::Instruction& step : map.expression.instructions()) {
    std::vector<Operand> arguments;
    for (const int read : step.reads()) arguments.push_back(values[read]);
    const int number = static_cast<int>(values.size());
    values.push_back(step.op == ScalarOp::operand ? operands[step.arguments[0]]
                                                  : instruction(map.expression, number, arguments));
  }
  const bool is_whole = values.back().shape().size() == map.shape.size();
  return is_whole ? values.back() : apply(ops::Expand{map.shape}, {values.back()})[0];
}

Operand NodeCalls::instruction(const ir::Expression& expression, int number, const std::vector<Operand>& arguments) {
  const ir::Instruction& step = expression[number];
  require(step.op != ScalarOp::index && step.op != ScalarOp::size, dynamic_sizes);
  if (step.op == ScalarOp::literal) return scalar(step.literal);
  if (step.op == ScalarOp::rem && !is_float(step.type))
    return apply("sub", {arguments[0], apply("mul", {apply("div", arguments), arguments[1]})});
  if (step.op != ScalarOp::cast) return apply(operator_for(step.op, step.type), arguments);
  const DataType from = arguments[0].data_type();
  if (step.type == boolean) return apply("notEqual", {arguments[0], scalar(Scalar::from_integer(from, 0))});
  return from == step.type ? arguments[0] : apply(ops::Cast{step.type}, arguments)[0];
}

// A window of the source, whose axes are then put in order and stretched.
Operand NodeCalls::view(const ir::View& view, ir::Shape from, Operand source) {
  ir::Shape unstretched(view.shape.size(), 1);
  std::map<int, int> axis_of_loop;
  for (int axis = 0; axis < std::ssize(view.map); ++axis) {
    const std::vector<ir::Term>& terms = view.map[axis].terms;
    if (terms.empty()) continue;
    require(terms.size() == 1 && axis_of_loop.emplace(terms[0].loop, axis).second, "sliding or diagonal view");
    unstretched[terms[0].loop] = view.shape[terms[0].loop];
  }
  source = window(view, std::move(from), source);

  ops::Axes order;
  for (const auto& [loop, axis] : axis_of_loop) order.push_back(axis);
  const bool is_in_order = std::ranges::is_sorted(order);
  for (int axis = 0; axis < std::ssize(view.map); ++axis) {
    if (view.map[axis].terms.empty()) order.push_back(axis);
  }
  ir::Shape shape;
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    shape.push_back(length(view.map[is_in_order ? axis : order[axis]], view.shape));
  }
  if (!is_in_order) source = apply(ops::Transpose{order}, {source})[0];
  if (!same(shape, unstretched)) source = reshape(source, unstretched);
  return same(unstretched, view.shape) ? source : apply(ops::Expand{view.shape}, {source})[0];
}

Operand NodeCalls::window(const ir::View& view, ir::Shape from, Operand source) {
  ops::Pad pad{.value = view.padding.value_or(Scalar())};
  ops::Slice slice;
  ops::Integers strides;
  ops::Axes reversed;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    const ir::IndexExpr& index = view.map[axis];
    const int64_t step = index.terms.empty() ? 1 : index.terms[0].coefficient;
    const Dim count = length(index, view.shape);
    const Dim size = std::abs(step) == 1 ? count : (count - 1) * std::abs(step) + 1;
    const Dim start = step > 0 ? index.offset : index.offset - (size - 1);
    pad.beginning_padding.push_back(view.padding ? max(-start, 0) : 0);
    pad.ending_padding.push_back(view.padding ? max(start + size - from[axis], 0) : 0);
    from[axis] = from[axis] + pad.beginning_padding.back() + pad.ending_padding.back();
    slice.starts.push_back(start + pad.beginning_padding.back());
    slice.sizes.push_back(size);
    strides.push_back(std::abs(step));
    if (step < 0) reversed.push_back(axis);
  }
  const ir::Shape zeros(from.size());
  if (!same(pad.beginning_padding, zeros) || !same(pad.ending_padding, zeros)) source = apply(pad, {source})[0];
  if (!same(slice.sizes, from) || std::ranges::count(strides, 1) != std::ssize(strides)) {
    slice.strides = strides;
    source = apply(slice, {source})[0];
  }
  return reversed.empty() ? source : apply(ops::Reverse{reversed}, {source})[0];
}

Operand NodeCalls::reduce(const ir::Reduce& reduce, const ir::Shape& from, const Operand& source) {
  constexpr std::array kinds{ops::Reduction::sum, ops::Reduction::product, ops::Reduction::min, ops::Reduction::max};
  require(!reduce.gives_index && reduce.loops.count() == std::ssize(from), "such reduction");
  ops::Axes axes;
  int kept = 0;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    const int loop = reduce.map[axis].bare_loop().value_or(-1);
    require(loop >= reduce.loops.rank || loop == kept++, "such reduction");
    require(same(reduce.loops.sizes[loop], from[axis]), "such reduction");
    if (loop >= reduce.loops.rank) axes.push_back(axis);
  }
  return apply(ops::Reduce{kinds[static_cast<int>(reduce.combiner)], axes}, {source})[0];
}

Operand NodeCalls::gather(const ir::Gather& gather, const std::vector<Operand>& operands) {
  require(operands.size() == 2 && gather.address.size() == operands[1].shape().size(), "such gather");
  std::vector<int> indexed;
  for (int axis = 0; axis < std::ssize(gather.address); ++axis) {
    const auto [kind, number] = gather.address[axis];
    if (kind == ir::AxisSource::Kind::indices) indexed.push_back(axis);
    require(kind == ir::AxisSource::Kind::indices || number == axis, "such gather");
  }
  require(indexed.size() == 1, "such gather");
  return apply(ops::GatherElements{indexed[0]}, operands)[0];
}

}  // namespace weft
