#include "formats/onnx/tracer.h"

#include <algorithm>
#include <array>

#include "base/budget.h"
#include "base/limits.h"
#include "formats/onnx/custom.h"
#include "formats/onnx/importers.h"
#include "formats/onnx/random_bits.h"
#include "formats/onnx/sequence.h"
#include "ir/build.h"
#include "ops/host/sort.h"

namespace weft::onnx {
namespace {

// Unrolled steps fuse with their neighbours, and need no trip to the host. Beyond these, compiling them costs too much.
// The nodes are the file's, in all the steps of a loop and of those around it.
constexpr int64_t max_unrolled_steps = 32;
constexpr int64_t max_unrolled_nodes = 512;
constexpr size_t max_guarded_data = 2;

bool has_halves(Value value) { return value && onnx::is_half(value.type()); }

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.type) > 0;
}

// These have nothing to round, so a table or a cache that is stored narrow stays so.
bool only_moves(const Node& node) {
  return is_one_of(node,
                   {"Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Pad", "Reshape",
                    "Slice", "Split", "Squeeze", "TensorScatter", "Tile", "Transpose", "Unsqueeze", "Where"});
}

// The inputs that the node may add to, as to a cache.
ir::Operands extended_inputs(const Node& node, ir::Operands inputs) {
  static constexpr std::array<std::pair<std::string_view, size_t>, 7> pasts{{{"TensorScatter", 0},
                                                                             {"ScatterElements", 0},
                                                                             {"ScatterND", 0},
                                                                             {"Attention", 4},
                                                                             {"com.microsoft.Attention", 4},
                                                                             {"com.microsoft.GroupQueryAttention", 3},
                                                                             {"com.microsoft.MultiHeadAttention", 6}}};
  for (const auto& [type, position] : pasts) {
    if (node.type == type && position < inputs.size()) return inputs.subspan(position, 1);
  }
  return node.type == "Concat" ? inputs : ir::Operands();
}

// These would turn the excess into a whole step: in float16, 10 * 0.1 is 1, but unrounded it is 0.99976.
bool is_discontinuous(const Node& node) { return is_one_of(node, {"Ceil", "Floor", "Mod", "Round", "Sign"}); }

// Not imported again in float32: the nodes inside an If or a Loop each are, a host op such as Unique would run
// twice, and a random number would be rounded out of its range.
bool is_imported_once(const Node& node) {
  const auto is_graph = [](const Attribute& attribute) { return std::holds_alternative<Subnetwork>(attribute.value); };
  return is_one_of(node, {"BitCast", "Compress", "Unique"}) || draws_random_numbers(node.type) ||
         std::ranges::any_of(node.attributes, is_graph);
}

// The IR names its own operation and the label in an error. The user knows the node by its ONNX operator instead.
template <class Body>
void with_blame(const Node& node, const Body& body) try {
  body();
} catch (const Error& error) {
  ErrorParts parts(error);
  if (!parts.contexts.empty() && !node.label().empty() && parts.contexts.back().label == node.label())
    parts.contexts.pop_back();
  parts.raise_within(ErrorContext(format("{}", node)));
}

// Most operators give something like their first input, and that is enough to look at the nodes behind them.
void guess_missing_results(const Node& node, Scope& scope) {
  if (node.inputs.empty() || !scope.contains(node.inputs[0])) return;
  const Value guess = scope.at(node.inputs[0]);
  for (const std::string_view name : node.outputs) {
    if (!name.empty()) scope.emplace(name, guess);
  }
}

std::vector<ir::NamedValue> named_values(const Strings& names, const Scope& scope) {
  std::vector<ir::NamedValue> values;
  for (const std::string_view name : names) {
    if (const auto found = scope.find(name); found != scope.end() && found->second)
      values.push_back({name, found->second});
  }
  return values;
}

}  // namespace

std::optional<Scope> ExcessPrecision::wider_inputs(const Node& node, const Scope& scope, ir::Operands results) const {
  const std::vector<Value> inputs = look_up(node.inputs, scope);
  if (std::ranges::none_of(inputs, has_halves) || std::ranges::any_of(inputs, is_sequence) ||
      std::ranges::any_of(results, is_sequence) || is_imported_once(node) || is_discontinuous(node)) {
    return std::nullopt;
  }
  const auto is_rounded = [&](Value value) { return unrounded_.contains(value); };
  // A narrow cache would be widened whole for the sake of a few new rows, which are rounded when it is stored anyway.
  const auto is_stored = [&](Value value) {
    return has_halves(value) && value.depends_on_data() && !is_rounded(value);
  };
  if (std::ranges::any_of(extended_inputs(node, inputs), is_stored)) return std::nullopt;
  const bool is_cast = is_one_of(node, {"Cast", "CastLike"});
  const bool gains = is_cast ? is_rounded(inputs[0]) && TypeSet{float32, float64}.contains(results[0].type())
                             : std::ranges::any_of(results, has_halves) &&
                                   (!only_moves(node) || std::ranges::any_of(inputs, is_rounded));
  if (!gains) return std::nullopt;
  Scope wider;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Value input = inputs[position];
    wider[node.inputs[position]] =
        is_rounded(input) ? unrounded_.at(input) : (has_halves(input) ? cast(input, float32) : input);
  }
  return wider;
}

Value ExcessPrecision::rounded(Value wide, DataType type) {
  const Value narrow = cast(wide, type);
  if (!is_half(narrow.type()) || wide.type() != float32) return narrow;
  unrounded_[narrow] = wide;
  if (wide.node().results.size() == 1) wide.graph().set_declared_type(wide.node(), type);
  return narrow;
}

Tracer::Unrolling::Unrolling(Tracer& tracer, int64_t steps)
    : tracer_(tracer), outer_(tracer.repeats_), nodes_before_(tracer.graph_.node_count()) {
  tracer.repeats_ = std::min(outer_ * std::clamp<int64_t>(steps, 1, max_unrolled_nodes), max_unrolled_nodes);
}

void Tracer::Unrolling::check_after_first(int64_t steps) const {
  check_limit(&Limits::nodes, nodes_before_ + steps * (tracer_.graph_.node_count() - nodes_before_));
}

bool Tracer::may_guard_on(Value datum) {
  if (std::ranges::count(guarded_, datum) > 0) return true;
  if (guarded_.size() == max_guarded_data) return false;
  guarded_.push_back(datum);
  return true;
}

bool Tracer::may_unroll(int64_t steps, int64_t nodes) const {
  // A writer has no loops, so takes any nesting, up to the limit on nodes.
  return steps <= max_unrolled_steps && (!is_for_run() || steps <= 1 || repeats_ * steps * nodes <= max_unrolled_nodes);
}

std::vector<Value> Tracer::trace_step(const Network& body, Value number, ir::Operands inputs, ir::Operands captures) {
  const Value outer = entropy_;
  if (outer) entropy_ = random_bits(outer, cast(number, uint64));
  std::vector<Value> results = trace(body, inputs, captures);
  entropy_ = outer;
  return results;
}

Value Tracer::true_positions(Value x) {
  Value& positions = true_positions_[x];
  if (!positions) positions = ops::host::true_positions(reshape(cast(x, boolean), {product(x.shape())}));
  return positions;
}

// To reach the default limit on nodes would take seconds, and a gigabyte. So a trace that is already far larger than
// any real model's is refused as soon as it is on course to pass the limit.
void Tracer::check_pace(const Node& node, int64_t passed_before) {
  constexpr int64_t vast = 1 << 17;
  passed_ = passed_before + 1 + (node.function ? node.function->inlined_count : 0);
  if (graph_.node_count() > vast && passed_ > vast / 32)
    check_limit(&Limits::nodes, graph_.node_count() * inlined_count_ / passed_);
}

void Tracer::hold(Value value) {
  if (!graph_.has_oracle()) return;
  graph_.oracle().hold(value);
  if (has_halves(value)) graph_.oracle().hold(precision_.unrounded(value));
}

// A tool that lists the nodes may go on to ask for any of them.
void Tracer::release(Value value) {
  if (!graph_.has_oracle() || is_listing()) return;
  graph_.oracle().release(value);
  if (has_halves(value)) graph_.oracle().release(precision_.unrounded(value));
}

std::vector<Value> Tracer::trace(const Network& network, ir::Operands inputs, ir::Operands captures) {
  const Scope scope = trace_nodes(network, inputs, captures);
  std::vector<Value> results;
  for (const Port& port : network.outputs) {
    const auto found = scope.find(port.name);
    if (found == scope.end() || !found->second)
      fail(ErrorKind::invalid_argument, "output {} has no value", quote(port.name));
    results.push_back(found->second);
  }
  for (const std::string_view name : network.computed_outputs) returned_.push_back(scope.at(name));
  return results;
}

std::optional<std::vector<Value>> Tracer::explore(const Network& network, ir::Operands inputs, ir::Operands captures) {
  try {
    return trace(network, inputs, captures);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) throw;
    return std::nullopt;
  }
}

Scope Tracer::trace_nodes(const Network& network, ir::Operands inputs, ir::Operands captures) {
  if (inputs.size() > network.inputs.size()) {
    fail(ErrorKind::invalid_argument, "its graph has {} inputs, but is given {}", network.inputs.size(), inputs.size());
  }
  if (inlined_count_ == 0) inlined_count_ = network.inlined_count;
  Scope scope;
  for (size_t position = 0; position < network.inputs.size(); ++position) {
    scope[network.inputs[position].name] = position < inputs.size() ? inputs[position] : Value();
  }
  for (size_t position = 0; position < captures.size(); ++position)
    scope[network.captures[position]] = captures[position];
  for (const auto& [name, constant] : network.constants) {
    graph_.set_label(name);
    scope[name] = constant.add_to(graph_);
  }
  for (const Node& node : network.nodes) {
    graph_.set_label(node.label());
    try {
      with_blame(node, [&] { is_support_check() ? check_node(node, scope) : trace_node(node, scope); });
    } catch (const Error& error) {
      if (!is_support_check() || error.kind() == ErrorKind::out_of_memory) throw;
      if (error.kind() == ErrorKind::unsupported) findings_->emplace_back(error.what());
    }
    if (is_support_check() && !findings_->empty()) guess_missing_results(node, scope);
  }
  return scope;
}

void Tracer::check_node(const Node& node, Scope& scope) {
  const auto is_traced = [&](std::string_view name) {
    return name.empty() || (scope.contains(name) && scope.at(name));
  };
  if (std::ranges::all_of(node.inputs, is_traced) && std::ranges::all_of(node.captures, is_traced) &&
      (node.function || node.custom || find_importer(node.type) != nullptr)) {
    trace_node(node, scope);
  }
}

void Tracer::trace_node(const Node& node, Scope& scope) {
  const size_t returned_before = returned_.size();
  const int64_t passed_before = passed_;
  const std::vector<Value> results = import(node, scope);
  check_pace(node, passed_before);
  graph_.set_label(node.label());
  std::vector<Value> tensors = look_up(node.inputs, scope);
  std::erase_if(tensors, is_sequence);
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    const std::string_view name = node.outputs[position];
    if (name.empty()) continue;
    if (position >= results.size() || !results[position]) {
      fail(ErrorKind::unsupported, "output {} ({}) is not supported", position, quote(name));
    }
    const Value result = results[position];
    if (result.rank() > max_rank) {
      fail(ErrorKind::unsupported, "the result's rank is {}, and the limit is {}", result.rank(), max_rank);
    }
    check_limit(&Limits::rank, result.rank());
    scope[name] = is_sequence(result) ? result : contents_.condensed(result, tensors);
    hold(scope[name]);
  }
  for (; returned_.size() > returned_before; returned_.pop_back()) release(returned_.back());
  for (const std::string_view name : node.last_reads) {
    if (const auto found = scope.find(name); found != scope.end()) release(found->second);
  }
  if (listed_ == nullptr) return;
  listed_->push_back({node.type, node.label(), named_values(node.inputs, scope), named_values(node.outputs, scope)});
}

std::vector<Value> Tracer::import(const Node& node, const Scope& scope) {
  if (node.function) return trace(*node.function, look_up(node.inputs, scope));
  Call call(node, scope, *this);
  if (node.custom) return import_custom(call);
  const Importer& importer = *find_importer(node.type);
  std::vector<Value> results = importer(call).values;
  for (const std::string& fault : call.unread()) {
    if (!is_support_check()) throw Error(ErrorKind::unsupported, fault);
    findings_->push_back(format("{}: {}", node, fault));
  }
  if (const std::optional<Scope> wider = precision_.wider_inputs(node, scope, results)) {
    Call again(node, *wider, *this);
    const std::vector<Value> wide = importer(again).values;
    for (size_t position = 0; position < results.size(); ++position) {
      if (results[position]) results[position] = precision_.rounded(wide[position], results[position].type());
    }
  }
  return results;
}

}  // namespace weft::onnx
