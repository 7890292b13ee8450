#include "formats/webnn/target.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/webnn/options.h"
#include "ir/expression.h"
#include "ir/tape.h"
#include "ops/catalog.h"
#include "ops/check.h"
#include "ops/conversion.h"
#include "ops/shaping.h"

namespace weft::webnn {
namespace {

using ir::ScalarOp;

bool fits(const ops::Signature& signature, const ops::Parameter& parameter, ir::Value value) {
  return !value || (signature.types(parameter).webnn.contains(carried_as(value.type())) &&
                    parameter.ranks.webnn.contains(value.rank()) && !same(product(value.shape()), 0));
}

// A file can name a dynamic size only if an input has it.
bool is_input_size(const ir::Graph& graph, int slot) {
  return std::ranges::any_of(graph.inputs(), [&](ir::Value input) {
    return std::ranges::count(input.shape(), std::optional(slot), ir::Tape::slot) > 0;
  });
}

bool accepts(const ir::Node& node) {
  const ops::Definition* definition = ops::find_operator(node.name());
  if (definition != &node.operation.definition()) return false;
  const ops::Signature& signature = *definition->signature;
  for (size_t position = 0; position < node.operands.size(); ++position) {
    const ops::Parameter& parameter = signature.operands()[std::min(position, signature.operands().size() - 1)];
    if (!fits(signature, parameter, node.operands[position])) return false;
  }
  if (!fits(signature, signature.result(), ir::Value(node))) return false;
  // A cast to uint8 would not give 0 or 1.
  if (const auto* cast = node.as<ops::Cast>()) return cast->data_type != boolean;
  if (node.as<ops::Reshape>() != nullptr) return true;  // It is written from its result's shape.
  try {
    definition->check_webnn(node.operation.options(), node.operands);
    options_of(node.operation, [&](int slot) {
      ops::check(is_input_size(*node.graph, slot), "no input has that size");
      return Dimension();
    });
    return true;
  } catch (const Error& error) {
    if (!is_verdict(error)) throw;
    return false;
  }
}

TypeSet types_of(ScalarOp op) {
  if (op == ScalarOp::cast) return any_type;
  TypeSet types;
  for (const DataType type : all_data_types) {
    if (operator_for(op, type) != nullptr) types = types | TypeSet{type};
  }
  return types;
}

}  // namespace

constinit const exporter::Target target{.accepts = accepts, .types_of = types_of, .folds_all_constants = true};

const ops::Definition* operator_for(ScalarOp op, DataType type) {
  using enum ScalarOp;
  // clang-format off
  static const std::map<ScalarOp, std::string_view> renamed{
      {round_even, "roundEven"}, {not_equal, "notEqual"}, {less, "lesser"}, {less_equal, "lesserOrEqual"},
      {select, "where"}, {bit_not, "logicalNot"}, {bit_and, "logicalAnd"}, {bit_or, "logicalOr"}, {bit_xor, "logicalXor"}};
  // clang-format on
  const ops::Definition* definition = ops::find_operator(renamed.contains(op) ? renamed.at(op) : info(op).name);
  if (definition == nullptr || (definition->name.starts_with("logical") && type != boolean)) return nullptr;
  const ops::Signature& signature = *definition->signature;
  return signature.types(signature.operands().back()).webnn.contains(carried_as(type)) ? definition : nullptr;
}

}  // namespace weft::webnn
