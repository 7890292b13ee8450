#include "formats/symbolic_contents.h"

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/host_op.h"

namespace weft::symbolic {
namespace {

using Elements = SymbolicContents::Elements;
using Index = std::vector<int64_t>;
using ir::ScalarOp;
using ir::Value;

// Enough for the lengths of a long Split; and, when nothing has asked for the contents, for the pads of every axis.
constexpr int64_t max_demanded = 4096;
constexpr int64_t max_condensed = 16;
// How far an observation looks through nodes that only move elements.
constexpr int max_moves = 8;

bool is_small(const ir::Shape& shape, int64_t limit) {
  if (!is_static(shape)) return false;
  double count = 1;
  for (const ir::Dim size : shape) count *= std::max<int64_t>(size.example(), 1);
  return count <= limit;
}

// All positions in a small shape, in row-major order.
std::vector<Index> positions(const ir::Shape& shape) {
  std::vector<Index> all(product(shape).example(), Index(shape.size()));
  for (size_t flat = 0; flat < all.size(); ++flat) {
    for (size_t axis = shape.size(), rest = flat; axis-- > 0; rest /= shape[axis].example()) {
      all[flat][axis] = static_cast<int64_t>(rest % shape[axis].example());
    }
  }
  return all;
}

// Evaluates one small primitive whose operands are known.
class Evaluator {
 public:
  Evaluator(const ir::Node& node, std::vector<const Elements*> operands, bool may_force)
      : node_(node), operands_(std::move(operands)), may_force_(may_force) {}

  std::optional<Elements> evaluate() {
    if (node_.as<ir::Reshape>() != nullptr) return *operands_[0];
    Elements result;
    for (const Index& index : positions(node_.results[0].shape)) {
      result.push_back(element(index, std::ssize(result)));
      if (failed_) return std::nullopt;
    }
    return result;
  }

 private:
  Element element(const Index& index, int64_t flat) {
    if (const auto* literal = node_.as<ir::Literal>()) return literal->data.element(flat);
    if (const auto* map = node_.as<ir::Map>()) return mapped(map->expression, index, flat);
    if (const auto* view = node_.as<ir::View>()) return at(0, located(view->map, index), view->padding);
    if (const auto* concat = node_.as<ir::Concat>()) return concatenated(concat->axis, index);
    if (const auto* gather = node_.as<ir::Gather>()) return at(0, addressed(gather->address, 1, index, flat));
    if (const auto* scatter = node_.as<ir::Scatter>()) return scattered(*scatter, index, flat);
    if (const auto* reduce = node_.as<ir::Reduce>()) return reduced(*reduce, index);
    return give_up();
  }

  Element give_up() {
    failed_ = true;
    return {};
  }

  int64_t fixed(ir::Dim size) {
    if (size.is_static() || may_force_) return size.force();
    failed_ = true;
    return 0;
  }

  Element apply(ScalarOp op, DataType type, Elements arguments) {
    if (failed_) return {};
    if (const std::optional<Element> result = compute(op, type, arguments)) return *result;
    if (!may_force_) return give_up();
    for (Element& argument : arguments) argument = argument.force();
    return compute(op, type, arguments).value();
  }

  Element at(size_t operand, const Index& index, std::optional<Scalar> outside = {}) {
    int64_t flat = 0;
    for (int axis = 0; axis < std::ssize(index); ++axis) {
      const int64_t size = node_.operands[operand].size(axis).example();
      if (index[axis] < 0 || index[axis] >= size) return outside ? Element(*outside) : give_up();
      flat = flat * size + index[axis];
    }
    return (*operands_[operand])[flat];
  }

  Index located(const ir::IndexMap& map, const Index& loops) {
    Index index;
    for (const ir::IndexExpr& expr : map) {
      index.push_back(fixed(expr.offset));
      for (const ir::Term& term : expr.terms) index.back() += term.coefficient * loops[term.loop];
    }
    return index;
  }

  Element mapped(const ir::Expression& expression, const Index& index, int64_t flat) {
    Elements results;
    const auto run = [&](const ir::Instruction& instruction) -> Element {
      if (instruction.op == ScalarOp::operand) return (*operands_[instruction.arguments[0]])[flat];
      if (instruction.op == ScalarOp::index) return Scalar::from_integer(int64, index[instruction.arguments[0]]);
      if (instruction.op == ScalarOp::size) return {int64, instruction.size};
      if (instruction.op == ScalarOp::literal) return instruction.literal;
      Elements arguments;
      for (const int read : instruction.reads()) arguments.push_back(results[read]);
      return apply(instruction.op, instruction.type, std::move(arguments));
    };
    for (const ir::Instruction& instruction : expression.instructions()) results.push_back(run(instruction));
    return results.back();
  }

  Element concatenated(int axis, Index index) {
    size_t part = 0;
    while (index[axis] >= node_.operands[part].size(axis).example()) {
      index[axis] -= node_.operands[part++].size(axis).example();
    }
    return at(part, index);
  }

  // In operand 0. The index operands start at `first`.
  Index addressed(std::span<const ir::AxisSource> address, int first, const Index& loops, int64_t flat) {
    Index index;
    for (const auto [kind, number] : address) {
      const int64_t size = node_.operands[0].size(static_cast<int>(index.size())).example();
      const bool is_loop = kind == ir::AxisSource::Kind::loop;
      const int64_t position = is_loop ? loops[number] : fixed((*operands_[first + number])[flat].integer());
      index.push_back(std::clamp(position < 0 ? position + size : position, int64_t{0}, size - 1));
    }
    return index;
  }

  // PyTorch's index_copy changes one size of a shape so.
  Element scattered(const ir::Scatter& scatter, const Index& index, int64_t flat) {
    const auto is_short = [](Value operand) { return is_small(operand.shape(), max_condensed); };
    if (scatter.combiner || !std::ranges::all_of(node_.operands, is_short)) return give_up();
    Element result = (*operands_[0])[flat];
    for (int64_t update = 0; const Index& loops : positions(node_.operands[1].shape())) {
      if (addressed(scatter.address, 2, loops, update) == index) result = (*operands_[1])[update];
      ++update;
    }
    return result;
  }

  Element reduced(const ir::Reduce& reduce, const Index& outer) {
    if (reduce.gives_index || !is_small(reduce.loops.sizes, max_demanded)) return give_up();
    const DataType type = node_.results[0].element;
    Element result = identity(reduce.combiner, type);
    for (Index loops : positions({reduce.loops.sizes.begin() + reduce.loops.rank, reduce.loops.sizes.end()})) {
      loops.insert(loops.begin(), outer.begin(), outer.end());
      result = apply(scalar_op(reduce.combiner), type, {result, at(0, located(reduce.map, loops))});
    }
    return result;
  }

  const ir::Node& node_;
  std::vector<const Elements*> operands_;
  bool may_force_;
  bool failed_ = false;
};

}  // namespace

Value sizes_value(ir::Graph& graph, const ir::Shape& sizes) {
  if (sizes.empty()) return fill(graph, Scalar::from_integer(int64, 0), {0});
  std::vector<Value> parts;
  for (const ir::Dim size : sizes) parts.push_back(broadcast(size_value(graph, size), {1}));
  return concat(std::move(parts), 0);
}

void enforce(const ir::RangeCheck& check, std::span<const Element> elements) {
  for (const Element& element : elements) {
    const ir::Dim found = element.integer();
    if ((found >= check.low && found <= check.high).holds()) continue;
    throw Error(ErrorKind::invalid_argument,
                check.complaint(found.example(), check.low.example(), check.high.example()));
  }
}

Value SymbolicContents::condensed(Value result, ir::Operands operands) {
  const auto is_symbolic = [&](Value operand) {
    const Elements* elements = operand && !is_float(operand.type()) ? known(operand) : nullptr;
    return elements != nullptr && !std::ranges::all_of(*elements, &Element::is_static);
  };
  if (is_float(result.type()) || std::ranges::none_of(operands, is_symbolic)) return result;
  const Elements* elements = known(result);
  if (elements == nullptr) return result;
  ir::Shape sizes;
  for (const Element& element : *elements) sizes.push_back(element.integer());
  ir::Graph& graph = result.graph();
  return cast(sizes.size() == 1 ? broadcast(size_value(graph, sizes[0]), result.shape())
                                : reshape(sizes_value(graph, sizes), result.shape()),
              result.type());
}

const Elements& SymbolicContents::demand(Value value, int depth) {
  if (const Elements* elements = find(value, Effort::forcing)) return *elements;
  Elements observed = observe(value, depth);
  return *(forced_[value] = std::move(observed));
}

// A shape that has one size from data keeps the others as they are, since only the parts that must be are observed.
Elements SymbolicContents::observe(Value value, int depth) {
  if (const ir::Dim count = product(value.shape()); count.force() > max_demanded) {
    fail(kind_of_excess(count), "it decides a shape, so may have {} elements at most", max_demanded);
  }
  for (const ir::Dim size : value.shape()) size.force();
  const ir::Node& node = value.node();
  const auto is_small_operand = [](Value operand) { return !operand || is_small(operand.shape(), max_condensed); };
  if (depth < max_moves && std::ranges::all_of(node.operands, is_small_operand)) {
    const auto moves = [](Value x) { return x.as<ir::Concat>() || x.as<ir::Reshape>() || x.as<ir::View>(); };
    if (moves(value)) {
      std::vector<const Elements*> operands;
      for (const Value operand : node.operands) operands.push_back(&demand(operand, depth + 1));
      if (std::optional<Elements> moved = Evaluator(node, std::move(operands), true).evaluate())
        return *std::move(moved);
    } else if (!node.is_primitive() && !node.is_host_op()) {
      const Value simpler = lowered(node)[value.result()];
      if (moves(simpler) || std::ranges::count(node.operands, simpler) > 0) return demand(simpler, depth + 1);
    }
  }
  Elements elements;
  for (const ir::Dim bits : value.graph().oracle().observe(value)) {
    elements.push_back(is_float(value.type()) ? Element(value.type(), ir::Real::from_bits(bits))
                                              : Element(value.type(), bits));
  }
  return elements;
}

const Elements* SymbolicContents::find(Value root, Effort effort) {
  const bool may_force = effort == Effort::forcing;
  Memo& memo = may_force ? forced_ : symbolic_;
  const auto found = [&](Value value) { return memo.at(value) ? &*memo.at(value) : nullptr; };

  std::vector<Value> pending{root};  // Chains can be too long to recurse.
  while (!pending.empty()) {
    const Value value = pending.back();
    const ir::Node& node = value.node();
    if (memo.contains(value) || !is_small(value.shape(), may_force ? max_demanded : max_condensed)) {
      memo.try_emplace(value);
      pending.pop_back();
      continue;
    }
    // Whether all of `values` have been looked at. Those that have not are put first in line.
    const auto are_settled = [&](ir::Operands values) {
      const size_t before = pending.size();
      std::ranges::copy_if(values, std::back_inserter(pending), [&](Value v) { return v && !memo.contains(v); });
      return pending.size() == before;
    };
    if (!are_settled(node.operands)) continue;
    std::vector<const Elements*> operands;
    for (const Value operand : node.operands) {
      if (operand) operands.push_back(found(operand));
    }
    if (node.as<ir::Input>() != nullptr || node.is_host_op() || std::ranges::count(operands, nullptr) > 0) {
      memo.try_emplace(value);
    } else if (node.is_primitive()) {
      memo.emplace(value, Evaluator(node, std::move(operands), may_force).evaluate());
    } else if (const Value simpler = lowered(node)[value.result()]; are_settled({&simpler, 1})) {
      if (const auto* check = node.as<ir::RangeCheck>()) enforce(*check, *operands[1]);
      memo.emplace(value, memo.at(simpler));
    }
  }
  return found(root);
}

const std::vector<Value>& SymbolicContents::lowered(const ir::Node& node) {
  const auto [entry, is_new] = lowered_.try_emplace(&node);
  if (is_new) entry->second = node.operation.definition().lower(node.operation.options(), node.operands);
  return entry->second;
}

}  // namespace weft::symbolic
