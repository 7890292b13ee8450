// What emitters share: the walk over a legalized graph, the list of nodes that a format cannot express, the lookup in a
// format's table of operators, unique names, and windows as formats state them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/format.h"
#include "base/function_ref.h"
#include "export/trace.h"
#include "ir/graph.h"
#include "ir/primitives.h"
#include "ops/convolution.h"
#include "ops/lowering.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/window.h"

namespace weft::exporter {

// Throws "<file> cannot express 2 nodes:" and a line for each, unless there is no fault.
void refuse_nodes(std::string_view file, const std::vector<std::string>& faults);

// Collects them, so that one message lists all.
class Faults {
 public:
  // Runs `write`, and says whether it succeeded. An Error of the kind `unsupported` is noted against `what`.
  bool attempt(const std::string& what, FunctionRef<void()> write);
  // The same for a node. One node of a model may be many here, all with its label, and is listed once.
  bool attempt(const ir::Node& node, FunctionRef<void()> write);

  void refuse_if_any(std::string_view file) const { refuse_nodes(file, faults_); }

 private:
  std::vector<std::string> faults_;
  std::unordered_set<std::string> blamed_;
};

// `write(out, node)` gives what `out.define` takes. `out.stand_in` defines a value that was refused, so that the nodes
// after it are checked too. Literals are left for `out` to write when they are needed.
template <class Emitter, class Write>
void emit_all(const ir::Graph& graph, const Interface& interface, std::string_view file, Emitter& out,
              const Write& write) {
  Faults faults;
  for (size_t position = 0; position < interface.inputs.size(); ++position) {
    const ir::Value input = graph.inputs()[position];
    const std::string& name = interface.inputs[position].name;
    out.set_label(name);
    if (!faults.attempt("input " + quote(name), [&] { out.input(input, name); })) out.stand_in(input);
  }
  for (const ir::Node* node : graph.schedule()) {
    if (node->as<ir::Input>() != nullptr || node->as<ir::Literal>() != nullptr) continue;
    out.set_label(node->label);
    if (faults.attempt(*node, [&] { out.define(ir::Value(*node), write(out, *node)); })) continue;
    for (const ir::Value result : node->values()) out.stand_in(result);
  }
  for (size_t position = 0; position < interface.outputs.size(); ++position) {
    const std::string& name = interface.outputs[position];
    out.set_label(name);
    faults.attempt("output " + quote(name), [&] { out.output(graph.outputs()[position], name); });
  }
  faults.refuse_if_any(file);
}

// `table` maps an operator's name to an entry with `types`, those of its first operand, and `fits`, a further test of
// the node or null.
template <class Table>
bool has_counterpart(const Table& table, const ir::Node& node) {
  const auto found = table.find(node.name());
  if (node.is_primitive() || found == table.end()) return false;
  const auto& entry = found->second;
  return entry.types.contains(node.operands[0].type()) && (entry.fits == nullptr || entry.fits(node));
}

// The options of a node whose name says that they are an `Op`.
template <class Op>
const Op& options(const ir::Node& node) {
  ensure(node.as<Op>() != nullptr, "a table of operators knows their structs");
  return *node.as<Op>();
}

inline ops::Axes reduced_axes(const ir::Node& reduction) {
  return options<ops::Reduce>(reduction).axes.value_or(ops::axis_range(0, reduction.operands[0].rank()));
}

inline bool reduces_an_axis(const ir::Node& reduction) { return !reduced_axes(reduction).empty(); }

// For a field of a file. Throws if the number does not fit. `what` is such as "a stride".
template <class Field>
Field checked_cast(int64_t number, std::string_view what) {
  if (!std::in_range<Field>(number)) {
    fail(ErrorKind::unsupported, "{} is {}, but the format has {} at most", what, number,
         std::numeric_limits<Field>::max());
  }
  return static_cast<Field>(number);
}

void put(std::ostream& out, std::span<const std::byte> bytes);

// Names that are all different.
class Names {
 public:
  // Whether it was still unused.
  bool reserve(const std::string& name) { return last_numbers_.try_emplace(name).second; }
  // `wanted` if it is unused, and otherwise that with a number.
  std::string take(std::string_view wanted);

 private:
  std::unordered_map<std::string, int> last_numbers_;
};

// The window of a convolution or a pooling, with the padding as it was given.
ops::Window window_of(const ir::Node& node);

// With just the trailing padding that brings the last window to the end. That is negative if it stops short, and more
// than was given if the operator rounds up. Not for a transposed convolution.
ops::Window exact_window_of(const ir::Node& node);

// Whether the window is the same at all sizes.
bool is_static(const ops::Window& window);

// A window that slides along one axis does the same on an image of one row. This gives its options that axis.
template <class Op>
void add_row_axis(Op& op) {
  const auto prepend = []<class List>(std::optional<List>& list, const List& first) {
    if (list) list->insert(list->begin(), first.begin(), first.end());
  };
  prepend(op.padding, {0, 0});
  prepend(op.strides, {1});
  prepend(op.dilations, {1});
  if constexpr (requires { op.window_dimensions; }) prepend(op.window_dimensions, {1});
  if constexpr (requires { op.output_padding; }) prepend(op.output_padding, {0});
  if constexpr (requires { op.output_sizes; }) prepend(op.output_sizes, {1});
}

}  // namespace weft::exporter
