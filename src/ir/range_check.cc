#include "ir/range_check.h"

#include "base/format.h"
#include "ir/rewrite.h"

namespace weft::ir {

constinit const Definition RangeCheck::definition{
    "range_check", [](const void*, Operands operands) { return std::vector{operands[0].tensor_type()}; },
    [](const void*, Operands operands) { return std::vector{operands[0]}; },
    [](const void* options) {
      const auto& check = *static_cast<const RangeCheck*>(options);
      return format("from {} to {}", symbol(check.low), symbol(check.high));
    }};

std::string RangeCheck::complaint(int64_t found, int64_t least, int64_t most) const {
  if (noun.empty()) return "an integer is divided by 0";
  return format("{} {} is out of the range [{}, {}]", noun, found, least, most);
}

void drop_range_checks(Graph& graph) {
  if (!graph.has_node([](const Node& node) { return node.as<RangeCheck>() != nullptr; })) return;
  lower(graph, [](const Node& node) { return node.as<RangeCheck>() == nullptr; });
}

}  // namespace weft::ir
