// Adding a Network to a graph, node by node.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/onnx/call.h"
#include "ir/source.h"

namespace weft::onnx {

// Arithmetic on float16 and bfloat16 is done in float32, and rounded only where the model asks: at an output, at a Cast
// to a narrow type, where it joins a narrow cache, and before a discontinuity or a result that is no float. Models are
// tested on runtimes that do the same, and many would overflow if every node rounded.
//
// A node is imported twice. The model's types give its checks and its results' types, and float32 their values.
class ExcessPrecision {
 public:
  // The inputs with which to import the node again, or nothing if its first `results` will do.
  std::optional<Scope> wider_inputs(const Node& node, const Scope& scope, ir::Operands results) const;
  // `wide` as `type`. A node that reads the result can have `wide` again.
  Value rounded(Value wide, DataType type);

 private:
  std::unordered_map<Value, Value> unrounded_;
};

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
