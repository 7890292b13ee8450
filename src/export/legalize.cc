#include "export/legalize.h"

#include "base/error.h"
#include "export/folding.h"
#include "export/qdq.h"
#include "export/rules.h"
#include "passes/decompose.h"
#include "passes/maps.h"

namespace weft::exporter {

using ir::Value;

Value Target::try_apply(ir::Operation operation, std::vector<Value> operands) const {
  try {
    const Value result = ir::apply(std::move(operation), std::move(operands));
    return accepts(result.node()) ? result : Value();
  } catch (const Error& error) {
    // An operator takes fewer types and ranks than a primitive does.
    if (error.kind() != ErrorKind::invalid_argument) throw;
    return {};
  }
}

std::optional<DataType> wider_type(DataType type) {
  if (is_narrow_float(type)) return float32;
  if (type == int32 || type == uint32) return int64;
  return bit_width(type) < 32 ? std::optional(int32) : std::nullopt;
}

void legalize(ir::Graph& graph, const Target& target) {
  const auto rule = [](std::string_view name, Value (*step)(Value)) {
    return ir::Rule{name, [step](Value value, const ir::Uses&) { return step(value); }};
  };
  const auto target_rule = [&](std::string_view name, Value (*step)(Value, const Target&)) {
    return ir::Rule{name, [step, &target](Value value, const ir::Uses&) { return step(value, target); }};
  };
  const auto run = [&](const std::vector<ir::Rule>& rules) { ir::rewrite(graph, rules); };
  const ir::Rule merge = rule("merge_views", merge_views);

  run({{"spell_out",
        [&](Value value, const ir::Uses&) { return target.accepts(value.node()) ? Value() : spell_out(value); }}});
  // Lowering one operator may give another, so layouts are changed at every level of it.
  for (bool has_lowered = true; has_lowered;) {
    run({target_rule("change_layout", change_layout)});
    const int first_new = graph.node_count();
    ir::lower(graph, [&](const ir::Node& node) { return node.id >= first_new || target.accepts(node); });
    has_lowered = graph.node_count() > first_new;
  }
  if (target.folds_all_constants) fold_unaccepted_constants(graph);
  run({fold_constants, passes::inline_numbers, passes::reduce_strength, merge, passes::isolate_padding,
       passes::expand_argmax, target_rule("raise_convolution", raise_convolution),
       target_rule("legalize_reduction", legalize_reduction), target_rule("legalize_indexing", legalize_indexing)});
  if (target.layout == InputLayout::nhwc) run({fold_constants, merge, rule("sink_transpose", sink_transpose)});
  run({fold_constants, merge, target_rule("legalize_map", legalize_map)});
  run({rule("legalize_movement", legalize_movement)});
}

}  // namespace weft::exporter
