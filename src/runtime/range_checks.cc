#include "runtime/range_checks.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/vectors.h"
#include "ir/build.h"
#include "ops/lowering.h"
#include "ops/shaping.h"
#include "passes/canonical.h"

namespace weft::runtime {
namespace {

using ir::Value;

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

RangeChecks::RangeChecks(ir::Graph& graph) {
  const std::vector<const ir::Node*> nodes = graph.schedule();
  std::vector<const ir::Node*> found;
  for (const ir::Node* node : nodes) {
    if (node->as<ir::RangeCheck>() != nullptr && !same(product(node->operands[1].shape()), 0)) found.push_back(node);
  }
  if (found.empty()) return;
  // In the order of the trace, since one bad index can be the cause of others.
  std::ranges::sort(found, {}, &ir::Node::id);

  // Each layer of a language model checks the same positions.
  const ir::ValueTable<Value> earlier = passes::find_equal_values(nodes);
  const auto subject_of = [&](const ir::Node& check) {
    const Value subject = before_repeats(check.operands[1]);
    return earlier.at(subject) ? earlier.at(subject) : subject;
  };

  // The extremes of constants lie together, so that a backend folds them into one.
  std::vector<Value> parts;
  std::unordered_map<Value, std::pair<size_t, size_t>> positions;
  size_t count = 0;
  for (const bool varies : {false, true}) {
    for (const ir::Node* node : found) {
      const Value subject = subject_of(*node);
      if (subject.is_constant() == varies || positions.contains(subject)) continue;
      graph.set_label(node->label);
      const size_t least = count++;
      if (same(product(subject.shape()), 1)) {
        parts.push_back(cast(reshape(subject, {1}), int64));
      } else {
        parts.insert(parts.end(), {extreme_of(subject, ir::Combiner::min), extreme_of(subject, ir::Combiner::max)});
        ++count;
      }
      positions[subject] = {least, count - 1};
    }
    if (!varies && !parts.empty()) parts = {ir::concat(parts, 0)};
  }
  for (const ir::Node* node : found) {
    const auto [least, most] = positions.at(subject_of(*node));
    checks_.push_back({*node->as<ir::RangeCheck>(), product(node->operands[1].shape()), least, most});
  }
  graph.set_outputs(joined(graph.outputs(), {ir::concat(std::move(parts), 0)}));
  graph.set_label("");
}

void RangeChecks::enforce(const int64_t* extremes, const ir::Sizes& sizes) const {
  for (const auto& [check, count, least, most] : checks_) {
    const int64_t low = sizes(check.low);
    const int64_t high = sizes(check.high);
    if ((extremes[least] >= low && extremes[most] <= high) || sizes(count) == 0) continue;
    fail(ErrorKind::invalid_argument, "{}: {}", check.culprit,
         check.complaint(extremes[least] < low ? extremes[least] : extremes[most], low, high));
  }
}

}  // namespace weft::runtime
