#include "runtime/range_checks.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "ir/build.h"
#include "ops/lowering.h"
#include "ops/shaping.h"

namespace weft::runtime {
namespace {

// What has the same elements, perhaps fewer times: indices are often expanded to the shape of the data.
ir::Value before_repeats(ir::Value value) {
  while (value.as<ops::Expand>() || value.as<ops::Tile>() || value.as<ops::Unsqueeze>() || value.as<ops::Reshape>())
    value = value.operand(0);
  return value;
}

// int64[1]
ir::Value extreme_of(ir::Value value, ir::Combiner combiner) {
  if (value.type() == boolean) value = cast(value, int32);
  return cast(reshape(reduce(combiner, value, ops::axis_range(0, value.rank())), {1}), int64);
}

}  // namespace

RangeChecks::RangeChecks(ir::Graph& graph, std::span<const ir::Node* const> nodes) {
  std::vector<const ir::Node*> found;
  for (const ir::Node* node : nodes) {
    if (node->as<ir::RangeCheck>() != nullptr && !same(product(node->operands[1].shape()), 0)) found.push_back(node);
  }
  if (found.empty()) return;
  // In the order of the trace, since one bad index can be the cause of others.
  std::ranges::sort(found, {}, &ir::Node::id);

  // The extremes of constants lie together, so that a backend folds them into one.
  std::vector<ir::Value> parts;
  std::unordered_map<ir::Value, size_t> positions;
  for (const bool varies : {false, true}) {
    for (const ir::Node* node : found) {
      const ir::Value subject = before_repeats(node->operands[1]);
      if (subject.is_constant() == varies || !positions.emplace(subject, 2 * positions.size()).second) continue;
      graph.set_label(node->label);
      parts.push_back(extreme_of(subject, ir::Combiner::min));
      parts.push_back(extreme_of(subject, ir::Combiner::max));
    }
    if (!varies && !parts.empty()) parts = {ir::concat(parts, 0)};
  }
  for (const ir::Node* node : found) {
    const ir::Value subject = node->operands[1];
    checks_.push_back({*node->as<ir::RangeCheck>(), product(subject.shape()), positions.at(before_repeats(subject))});
  }
  std::vector<ir::Value> outputs = graph.outputs();
  outputs.push_back(ir::concat(std::move(parts), 0));
  graph.set_outputs(std::move(outputs));
  graph.set_label("");
}

void RangeChecks::enforce(std::span<const int64_t> extremes, const ir::Sizes& sizes) const {
  for (const auto& [check, count, least] : checks_) {
    const int64_t low = sizes(check.low);
    const int64_t high = sizes(check.high);
    if ((extremes[least] >= low && extremes[least + 1] <= high) || sizes(count) == 0) continue;
    fail(ErrorKind::invalid_argument, "{}: {}", check.culprit,
         check.complaint(extremes[least] < low ? extremes[least] : extremes[least + 1], low, high));
  }
}

}  // namespace weft::runtime
