// Type inference and printing for the primitives. Users' mistakes are caught by the operators, so a failure here is a
// fault in a lowering or a rewrite.
#include "ir/primitives.h"

#include <algorithm>

#include "base/error.h"
#include "ir/printer.h"

namespace weft::ir {
namespace {

void check_map(const IndexMap& map, Value operand, int loops) {
  ensure(std::ssize(map) == operand.rank(), "an indexing map has a result for each axis");
  for (const IndexExpr& expr : map) {
    for (const Term& term : expr.terms) ensure(term.loop >= 0 && term.loop < loops, "an indexing map uses its loops");
  }
}

void check_canonical(const IndexMap& map, Value operand, const Loops& loops) {
  ensure(loops.rank <= loops.count(), "there is a loop for each axis of the result");
  check_map(map, operand, loops.count());
  for (const IndexExpr& expr : map) {
    const bool is_window = expr.terms.size() == 2 && expr.terms[0].coefficient > 0 && expr.terms[1].coefficient > 0;
    ensure(expr.bare_loop() || (is_window && same(expr.offset, 0)), "an indexing map is canonical");
  }
}

void check_address(const std::vector<AxisSource>& address, Value tensor, Operands indices) {
  ensure(std::ssize(address) == tensor.rank() && !indices.empty(),
         "an address has indices, and an entry for each axis");
  for (const Value index : indices) {
    ensure(integer_types.contains(index.type()), "indices are integers");
    ensure(equal(index.shape(), indices[0].shape()).holds(), "index operands have one shape");
  }
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const auto [kind, number] = address[axis];
    if (kind == AxisSource::Kind::loop) {
      ensure(number < indices[0].rank() && (indices[0].size(number) <= tensor.size(axis)).holds(),
             "a loop of an address stays inside its axis");
    } else {
      ensure(number < std::ssize(indices), "an address uses its index operands");
      if (!(tensor.size(axis) > 0 || product(indices[0].shape()) == 0).holds()) {
        fail(ErrorKind::invalid_argument, "axis {} of {} is empty, so no index is valid", axis, tensor.tensor_type());
      }
    }
  }
}

TensorType infer(const Input& input, Operands) { return input.type; }

TensorType infer(const Literal& literal, Operands) {
  const auto& [type, shape] = literal.data.descriptor();
  ensure(bit_width(type) >= 8, "4-bit constants are unpacked by the graph");
  return {type, Shape(shape.begin(), shape.end())};
}

TensorType infer(const Map& map, Operands operands) {
  ensure(map.expression.length() > 0, "a map has an expression");
  for (const Value operand : operands) ensure(equal(operand.shape(), map.shape).holds(), "a map's shapes agree");
  for (const Instruction& instruction : map.expression.instructions()) {
    const size_t number = instruction.arguments[0];
    if (instruction.op == ScalarOp::index) ensure(number < map.shape.size(), "a map uses its own axes");
    if (instruction.op == ScalarOp::operand) {
      ensure(number < operands.size() && operands[number].type() == instruction.type, "a map knows its operands");
    }
  }
  return {map.expression.type(), map.shape};
}

TensorType infer(const View& view, Operands operands) {
  check_map(view.map, operands[0], static_cast<int>(view.shape.size()));
  ensure(!view.padding || view.padding->type() == operands[0].type(), "padding has its source's type");
  return {operands[0].type(), view.shape};
}

TensorType infer(const Reshape& reshape, Operands operands) {
  ensure((product(reshape.shape) == product(operands[0].shape())).holds(), "a reshape keeps the element count");
  return {operands[0].type(), reshape.shape};
}

TensorType infer(const Concat& concat, Operands operands) {
  TensorType result = operands[0].tensor_type();
  ensure(concat.axis >= 0 && concat.axis < operands[0].rank(), "a concatenation is along an axis");
  Dim length = 0;
  for (const Value operand : operands) {
    ensure(operand.type() == result.element && operand.rank() == operands[0].rank(), "concatenated types agree");
    result.shape[concat.axis] = operand.size(concat.axis);
    ensure(equal(operand.shape(), result.shape).holds(), "concatenated shapes agree on the other axes");
    length = length + operand.size(concat.axis);
  }
  result.shape[concat.axis] = length;
  return result;
}

TensorType infer(const Contract& contract, Operands operands) {
  ensure(operands.size() == 2, "a contraction has two operands");
  const auto widens = [&](Value operand) {
    return is_float(operand.type()) == is_float(contract.types->accumulator) &&
           bit_width(operand.type()) <= bit_width(contract.types->accumulator);
  };
  ensure(contract.types ? std::ranges::all_of(operands, widens) : operands[0].type() == operands[1].type(),
         "a contraction's accumulator holds its operands");
  check_canonical(contract.lhs, operands[0], contract.loops);
  check_canonical(contract.rhs, operands[1], contract.loops);
  return {contract.types ? contract.types->result : operands[0].type(), contract.loops.result_shape()};
}

TensorType infer(const Reduce& reduce, Operands operands) {
  check_canonical(reduce.map, operands[0], reduce.loops);
  ensure(!reduce.gives_index || reduce.combiner == Combiner::min || reduce.combiner == Combiner::max,
         "only min and max have an argmin or argmax");
  return {reduce.gives_index ? int64 : operands[0].type(), reduce.loops.result_shape()};
}

TensorType infer(const Gather& gather, Operands operands) {
  check_address(gather.address, operands[0], operands.subspan(1));
  return {operands[0].type(), operands[1].shape()};
}

TensorType infer(const Scatter& scatter, Operands operands) {
  check_address(scatter.address, operands[0], operands.subspan(2));
  ensure(operands[1].type() == operands[0].type() && equal(operands[1].shape(), operands[2].shape()).holds(),
         "updates have the target's type and the indices' shape");
  return operands[0].tensor_type();
}

TensorType infer(const Scan& scan, Operands operands) {
  ensure(scan.axis >= 0 && scan.axis < operands[0].rank(), "a scan is along an axis");
  return operands[0].tensor_type();
}

std::string print(const Loops& loops) {
  return format("over {}", ir::print(Shape(loops.sizes.begin() + loops.rank, loops.sizes.end())));
}

std::string print(const std::vector<AxisSource>& address) {
  std::vector<std::string> axes;
  axes.reserve(address.size());
  for (const auto [kind, number] : address)
    axes.push_back(format("{}{}", kind == AxisSource::Kind::loop ? 'd' : 'i', number));
  return format("({})", join(axes, ", "));
}

std::string print(const Input& input) { return std::to_string(input.position); }
std::string print(const Map& map) { return ir::print(map.expression); }
std::string print(const Reshape&) { return ""; }
std::string print(const Concat& concat) { return format("axis {}", concat.axis); }
std::string print(const Gather& gather) { return print(gather.address); }

std::string print(const Literal& literal) {
  constexpr int64_t shown = 4;
  const int64_t count = literal.data.descriptor().element_count();
  std::vector<Scalar> elements;
  for (int64_t index = 0; index < std::min(count, shown); ++index) elements.push_back(literal.data.element(index));
  return join(elements, ", ") + (count > shown ? ", ..." : "");
}

std::string print(const View& view) {
  return ir::print(view.map) + (view.padding ? format(" else {}", *view.padding) : "");
}

std::string print(const Contract& contract) {
  return format("{} * {} {}{}", ir::print(contract.lhs), ir::print(contract.rhs), print(contract.loops),
                contract.types ? format(" in {}", contract.types->accumulator) : "");
}

std::string print(const Reduce& reduce) {
  return format("{}{} {} {}", reduce.gives_index ? "arg" : "", reduce.combiner, ir::print(reduce.map),
                print(reduce.loops));
}

std::string print(const Scatter& scatter) {
  return print(scatter.address) + (scatter.combiner ? format(" {}", *scatter.combiner) : "");
}

std::string print(const Scan& scan) {
  return format("{} axis {}{}{}", scan.combiner, scan.axis, scan.exclusive ? " exclusive" : "",
                scan.reversed ? " reversed" : "");
}

template <class T, class... Types>
constexpr bool is_one_of = (std::is_same_v<T, Types> || ...);

// A structured binding names every member, so one that is added to a struct cannot be left out of its key.
template <class Op>
void add_members(const Op& op, Key& key) {
  if constexpr (is_one_of<Op, Reshape, Concat, Gather>) {
    const auto& [a] = op;
    key.add(a);
  } else if constexpr (is_one_of<Op, Input, Map>) {
    const auto& [a, b] = op;
    key.add(a, b);
  } else if constexpr (is_one_of<Op, View, Scatter>) {
    const auto& [a, b, c] = op;
    key.add(a, b, c);
  } else {
    const auto& [a, b, c, d] = op;
    key.add(a, b, c, d);
  }
}

void add_members(const Literal& literal, Key& key) { key.add(literal.data.id()); }

template <class Primitive>
constexpr Definition define(std::string_view name) {
  return {name,
          [](const void* options, Operands operands) {
            return std::vector{infer(*static_cast<const Primitive*>(options), operands)};
          },
          nullptr,
          [](const void* options) { return print(*static_cast<const Primitive*>(options)); },
          nullptr,
          [](const void* options, Key& key) { add_members(*static_cast<const Primitive*>(options), key); }};
}

}  // namespace

constinit const Definition Input::definition = define<Input>("input");
constinit const Definition Literal::definition = define<Literal>("literal");
constinit const Definition Map::definition = define<Map>("map");
constinit const Definition View::definition = define<View>("view");
constinit const Definition Reshape::definition = define<Reshape>("reshape");
constinit const Definition Concat::definition = define<Concat>("concat");
constinit const Definition Contract::definition = define<Contract>("contract");
constinit const Definition Reduce::definition = define<Reduce>("reduce");
constinit const Definition Gather::definition = define<Gather>("gather");
constinit const Definition Scatter::definition = define<Scatter>("scatter");
constinit const Definition Scan::definition = define<Scan>("scan");

ScalarOp scalar_op(Combiner combiner) {
  return std::array{ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max}[static_cast<size_t>(combiner)];
}

std::string_view to_string(Combiner combiner) {
  return std::array{"sum", "product", "min", "max"}[static_cast<size_t>(combiner)];
}

Scalar identity(Combiner combiner, DataType type) {
  if (combiner == Combiner::min) return Scalar::highest(type);
  if (combiner == Combiner::max) return Scalar::lowest(type);
  return Scalar::from_integer(type, combiner == Combiner::sum ? 0 : 1);
}

}  // namespace weft::ir
