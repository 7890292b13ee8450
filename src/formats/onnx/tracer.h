// Adding a Network to a graph, node by node.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/call.h"
#include "formats/onnx/excess_precision.h"
#include "ir/file_nodes.h"

namespace weft::onnx {

class Bodies;

// For one trace.
class Tracer {
 public:
  // If the model draws random numbers, `entropy` is two uint64s: the run's number, and that from a random start.
  Tracer(ir::Graph& graph, Bodies& bodies, Value entropy = {}) : graph_(graph), bodies_(bodies), entropy_(entropy) {}

  // Gives the network's outputs. A function may be given fewer inputs than it has.
  std::vector<Value> trace(const Network& network, ir::Operands inputs, ir::Operands captures = {});

  // Each node is then added to `nodes`, unless that is null.
  void list_into(std::vector<ir::FileNode>* nodes) { listed_ = nodes; }

  // Makes this a support check, whose graph is never run: it enters every branch, and goes on after a node that fails.
  // What fails for lack of support is added to `findings`. Only once there are any does it guess that node's results,
  // so no guess can fault a sound model.
  void check_support_into(std::vector<std::string>& findings) { findings_ = &findings; }
  bool is_support_check() const { return findings_ != nullptr; }
  // For a support check: as `trace`, but gives nothing if an output is not reached.
  std::optional<std::vector<Value>> explore(const Network& network, ir::Operands inputs, ir::Operands captures = {});

  ir::Graph& graph() const { return graph_; }
  Bodies& bodies() const { return bodies_; }
  Value entropy() const { return entropy_; }
  // A number for each draw of random numbers in this trace.
  int64_t next_draw() { return draws_++; }
  SymbolicContents& contents() { return contents_; }

 private:
  Scope trace_nodes(const Network& network, ir::Operands inputs, ir::Operands captures);
  void trace_node(const Node& node, Scope& scope);
  void check_node(const Node& node, Scope& scope);
  std::vector<Value> import(const Node& node, const Scope& scope);

  ir::Graph& graph_;
  Bodies& bodies_;
  Value entropy_;
  int64_t draws_ = 0;
  SymbolicContents contents_;
  ExcessPrecision precision_;
  std::vector<std::string>* findings_ = nullptr;
  std::vector<ir::FileNode>* listed_ = nullptr;
};

}  // namespace weft::onnx
