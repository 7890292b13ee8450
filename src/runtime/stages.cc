#include "runtime/stages.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/vectors.h"
#include "ir/build.h"
#include "ir/graph.h"
#include "ir/packing.h"
#include "ir/primitives.h"
#include "ops/lowering.h"
#include "ops/shaping.h"
#include "passes/canonical.h"
#include "passes/sensitivity.h"

namespace weft::runtime {
namespace {

using ir::Node;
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

std::vector<ir::TensorType> types_of(ir::Operands values) {
  std::vector<ir::TensorType> types;
  for (const Value value : values) types.push_back(value.tensor_type());
  return types;
}

// Part k is what host op k needs and no earlier host op did; the last part is the rest. A node that depends on no data
// belongs to no part, and is copied into each that reads it, so that weights stay constants.
class Splitter {
 public:
  Splitter(const ir::Graph& graph, std::span<const Node* const> nodes, std::vector<const Node*> host_ops)
      : graph_(graph), host_ops_(std::move(host_ops)), exports_(host_ops_.size()) {
    for (const Node* node : nodes) {
      if (node->is_host_op() || node->as<ir::Input>() != nullptr) {
        parts_[node] = outside;
      } else if (node->dependence == ir::Dependence::data) {
        parts_[node] = undecided;
      }
    }
    for (int part = 0; part < last_part(); ++part) {
      claim(host_ops_[part]->operands, part);
      for (const Value operand : host_ops_[part]->operands) {
        if (operand) export_from(parts_.contains(&operand.node()) ? parts_[&operand.node()] : part, operand);
      }
    }
    claim(graph.outputs(), last_part());
  }

  std::vector<Stage> compile(Backend& backend, ConstantCache::Lease& constants) && {
    for (int position = 0; position < std::ssize(graph_.inputs()); ++position) {
      origins_[graph_.inputs()[position]] = {Stage::Origin::input, position};
    }
    const auto add_program = [&](int part, ir::Operands roots) {
      ir::Subgraph copy = ir::extract(roots, [&](const Node& node) { return part_of(node, part) != part; });
      if (part != last_part()) passes::mark_outputs_as_inner(*copy.graph);
      add({.program = compile_program(std::move(copy.graph), backend, constants)}, copy.inputs, roots);
    };
    for (int part = 0; part < last_part(); ++part) {
      if (!exports_[part].empty()) add_program(part, exports_[part]);
      const Node& host_op = *host_ops_[part];
      add({.host_op = host_op.operation, .label = std::string(host_op.label)}, host_op.operands, host_op.values());
    }
    add_program(last_part(), graph_.outputs());
    return std::move(stages_);
  }

 private:
  static constexpr int outside = -1;
  static constexpr int undecided = -2;

  int last_part() const { return static_cast<int>(host_ops_.size()); }
  int part_of(const Node& node, int if_constant) const {
    const auto found = parts_.find(&node);
    return found != parts_.end() ? found->second : if_constant;
  }

  void claim(ir::Operands roots, int part) {
    const auto is_settled = [&](const Node& node) { return part_of(node, outside) != undecided; };
    const auto import = [&](ir::Operands values) {
      for (const Value value : values) {
        if (const int from = value ? part_of(value.node(), part) : part; from != part) export_from(from, value);
      }
    };
    for (const Node* node : ir::schedule(roots, is_settled)) {
      if (is_settled(*node)) continue;
      parts_[node] = part;
      import(node->operands);
    }
    import(roots);
  }

  void export_from(int part, Value value) {
    if (part != outside && exported_.insert(value).second) exports_[part].push_back(value);
  }

  void add(Stage stage, ir::Operands operands, ir::Operands results) {
    for (const Value operand : operands) stage.operands.push_back(operand ? origins_.at(operand) : Stage::Origin());
    for (int position = 0; position < std::ssize(results); ++position) {
      origins_[results[position]] = {static_cast<int>(stages_.size()), position};
    }
    stage.results = types_of(results);
    stages_.push_back(std::move(stage));
  }

  const ir::Graph& graph_;
  std::vector<const Node*> host_ops_;
  std::unordered_map<const Node*, int> parts_;
  std::vector<std::vector<Value>> exports_;
  std::unordered_set<Value> exported_;
  std::unordered_map<Value, Stage::Origin> origins_;
  std::vector<Stage> stages_;
};

}  // namespace

RangeChecks::RangeChecks(ir::Graph& graph, std::span<const ir::Node* const> nodes) {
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
  std::vector<ir::Value> parts;
  std::unordered_map<ir::Value, size_t> positions;
  for (const bool varies : {false, true}) {
    for (const ir::Node* node : found) {
      const ir::Value subject = subject_of(*node);
      if (subject.is_constant() == varies || !positions.emplace(subject, 2 * positions.size()).second) continue;
      graph.set_label(node->label);
      parts.push_back(extreme_of(subject, ir::Combiner::min));
      parts.push_back(extreme_of(subject, ir::Combiner::max));
    }
    if (!varies && !parts.empty()) parts = {ir::concat(parts, 0)};
  }
  for (const ir::Node* node : found) {
    checks_.push_back(
        {*node->as<ir::RangeCheck>(), product(node->operands[1].shape()), positions.at(subject_of(*node))});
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

const ir::Definition Observe::definition{
    "observe", [](const void*, ir::Operands) { return std::vector<ir::TensorType>(); }, nullptr,
    [](const void*) { return std::string(); }, [](const void*, ir::Invocation&) {}};

std::unique_ptr<Program> compile_program(std::unique_ptr<ir::Graph> graph, Backend& backend,
                                         ConstantCache::Lease& constants) {
  ir::drop_range_checks(*graph);
  ir::pack_edges(*graph);
  return backend.compile(std::move(graph), constants);
}

std::vector<Stage> compile_stages(std::unique_ptr<ir::Graph> graph, std::span<const Value> questions, Backend& backend,
                                  ConstantCache::Lease& constants) {
  const auto schedule = [&] {
    return ir::schedule(joined(graph->outputs(), std::vector(questions.begin(), questions.end())));
  };
  std::vector<const Node*> nodes = schedule();
  RangeChecks checks(*graph, nodes);
  if (!checks.empty()) nodes = schedule();
  std::vector<const Node*> host_ops;
  std::ranges::copy_if(nodes, std::back_inserter(host_ops), &Node::is_host_op);
  // In the order of the trace, which is that of the tape's parameters.
  std::ranges::sort(host_ops, {}, &Node::id);

  std::vector<Stage> stages(1);
  if (host_ops.empty()) {
    for (int position = 0; position < std::ssize(graph->inputs()); ++position) {
      stages[0].operands.push_back({Stage::Origin::input, position});
    }
    stages[0].results = types_of(graph->outputs());
    stages[0].program = compile_program(std::move(graph), backend, constants);
  } else {
    stages = Splitter(*graph, nodes, std::move(host_ops)).compile(backend, constants);
  }
  stages.back().checks = std::move(checks);
  return stages;
}

}  // namespace weft::runtime
