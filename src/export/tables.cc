#include "export/tables.h"

#include <unordered_map>

#include "eval/evaluate.h"
#include "export/folding.h"
#include "export/integer_rules.h"
#include "ir/build.h"
#include "ops/fixed_point.h"

namespace weft::exporter {
namespace {

using ir::Value;

class Tabulator {
 public:
  using Column = std::array<Scalar, 256>;  // From the lowest byte up.

  explicit Tabulator(Value root) : root_(root) {}

  Value source() const { return source_; }

  const Column* column(Value value, int depth = 0) {
    constexpr int deepest = 200;
    if (const auto found = columns_.find(value); found != columns_.end()) return &found->second;
    Column made{};
    return depth < deepest && compute(value, made, depth + 1) ? &(columns_[value] = made) : nullptr;
  }

 private:
  bool compute(Value value, Column& made, int depth) {
    const ir::Node& node = value.node();
    const auto as = [&](Value other) {
      const Column* known = column(other, depth);
      if (known != nullptr) made = *known;
      return known != nullptr;
    };
    if (value.is_constant()) {
      const auto* view = value.as<ir::View>();
      if (view != nullptr && !view->padding && !same(product(value.shape()), 1)) return as(value.operand(0));
      if (same(product(value.shape()), 1))
        return made.fill(fold(cast(value, bit_width(value.type()) == 4 ? int8 : value.type())).element(0)), true;
    } else if (!same(value.shape(), root_.shape())) {
      return false;
    } else if ((value.type() == int8 || value.type() == uint8) && node.id < first_new_ && value != root_) {
      for (int byte = 0; byte < 256; ++byte)
        made[byte] = Scalar::from_integer(value.type(), byte + Scalar::lowest(value.type()).integer());
      return !std::exchange(source_, value);
    }
    if (const auto* map = value.as<ir::Map>()) return mapped(map->expression, node.operands, made, depth);
    if (node.is_primitive() || node.is_host_op()) return false;
    return as(node.operation.definition().lower(node.operation.options(), node.operands)[value.result()]);
  }

  bool mapped(const ir::Expression& expression, ir::Operands operands, Column& made, int depth) {
    if (expression.contains(ir::ScalarOp::index) || expression.contains(ir::ScalarOp::size)) return false;
    std::vector<const Column*> given;
    for (const Value operand : operands) {
      if (given.emplace_back(column(operand, depth)) == nullptr) return false;
    }
    for (int byte = 0; byte < 256; ++byte) {
      std::vector<Scalar> values;
      for (const auto& [op, type, reads, number, size] : expression.instructions()) {
        const auto read = [&, arity = info(op).arity, from = reads](int at) {
          return at < arity ? values[from[at]] : Scalar();
        };
        if (op == ir::ScalarOp::operand || op == ir::ScalarOp::literal) {
          values.push_back(op == ir::ScalarOp::literal ? number : (*given[reads[0]])[byte]);
        } else {
          values.push_back(eval::compute(op, type, read(0), read(1), read(2)));
        }
      }
      made[byte] = values.back();
    }
    return true;
  }

  Value root_;
  int first_new_ = root_.graph().node_count();  // From here on, nodes are the insides of operators.
  Value source_;
  std::unordered_map<Value, Column> columns_;
};

}  // namespace

Value as_look_up(Value value) {
  Tabulator tabulator(value);
  const Tabulator::Column* entries = value.type() == int8 ? tabulator.column(value) : nullptr;
  if (entries == nullptr || !tabulator.source()) return {};
  const Constant table = Constant::generate({int8, {256}}, [&](int64_t index) { return (*entries)[index]; });
  const Value source =
      as_type({tabulator.source(), ops::per_tensor(1, tabulator.source().type() == uint8 ? 128 : 0)}, int8).value;
  return ir::apply(ops::LookUp{}, {source, literal(value.graph(), table)});
}

}  // namespace weft::exporter
