// Adding a Network to a graph, node by node.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/onnx/call.h"
#include "ir/host_op.h"
#include "ir/source.h"

namespace weft::onnx {

inline bool is_half(DataType type) { return type == float16 || type == bfloat16; }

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
  // What `rounded` made this from, or else the value itself.
  Value unrounded(Value value) const { return unrounded_.contains(value) ? unrounded_.at(value) : value; }

 private:
  std::unordered_map<Value, Value> unrounded_;
};

// For one trace.
class Tracer {
 public:
  enum class Place : uint8_t { model, body };

  // While it lives, each node is traced for so many steps.
  class Unrolling {
   public:
    Unrolling(Tracer& tracer, int64_t steps);
    Unrolling(const Unrolling&) = delete;
    Unrolling& operator=(const Unrolling&) = delete;
    ~Unrolling() { tracer_.repeats_ = outer_; }

    // Throws if so many steps like the first would pass the limit on nodes.
    void check_after_first(int64_t steps) const;

   private:
    Tracer& tracer_;
    int64_t outer_;
    int64_t nodes_before_;
  };

  explicit Tracer(ir::Graph& graph, Place place = Place::model) : graph_(graph), place_(place) {}

  // Gives the network's outputs. A function may be given fewer inputs than it has.
  std::vector<Value> trace(const Network& network, ir::Operands inputs, ir::Operands captures = {});
  // The same for the step of a loop with that int64 number, which draws random numbers of its own.
  std::vector<Value> trace_step(const Network& body, Value number, ir::Operands inputs, ir::Operands captures);
  // Whether so many steps, each of so many of the file's nodes, are few enough.
  bool may_unroll(int64_t steps, int64_t nodes) const;

  // Whether a branch may be a guard on this datum. Each one doubles the traces that may be needed, so only a few may.
  bool may_guard_on(Value datum);

  // Each node is then added to `nodes`, unless that is null.
  void list_into(std::vector<ir::FileNode>* nodes) { listed_ = nodes; }
  bool is_listing() const { return listed_ != nullptr; }

  // Makes this a support check, whose graph is never run: it enters every branch, and goes on after a node that fails.
  // What fails for lack of support is added to `findings`. Only once there are any does it guess that node's results,
  // so no guess can fault a sound model.
  void check_support_into(std::vector<std::string>& findings) { findings_ = &findings; }
  bool is_support_check() const { return findings_ != nullptr; }
  // For a support check: as `trace`, but gives nothing if an output is not reached.
  std::optional<std::vector<Value>> explore(const Network& network, ir::Operands inputs, ir::Operands captures = {});

  ir::Graph& graph() const { return graph_; }
  Place place() const { return place_; }
  bool is_for_run() const { return graph_.has_oracle() && graph_.oracle().is_for_run(); }
  // Absent unless the model draws random numbers. ir::Source says what it is.
  Value entropy() const { return entropy_; }
  void set_entropy(Value entropy) { entropy_ = entropy; }
  // A number for each draw of random numbers in this trace.
  int64_t next_draw() { return draws_++; }
  SymbolicContents& contents() { return contents_; }
  ExcessPrecision& precision() { return precision_; }
  // Where the elements of `x` are not zero. Exporters ask again for each tensor that a mask picks from.
  Value true_positions(Value x);

 private:
  Scope trace_nodes(const Network& network, ir::Operands inputs, ir::Operands captures);
  void trace_node(const Node& node, Scope& scope);
  void check_node(const Node& node, Scope& scope);
  std::vector<Value> import(const Node& node, const Scope& scope);
  void check_pace(const Node& node, int64_t passed_before);
  void hold(Value value);
  void release(Value value);

  ir::Graph& graph_;
  Place place_;
  int64_t repeats_ = 1;          // Of each node, by the unrolled loops around it.
  std::vector<Value> returned_;  // The outputs of inner networks, which are held until their node is done.
  int64_t inlined_count_ = 0;    // Of the outermost network.
  int64_t passed_ = 0;           // How many of those nodes have been traced.
  std::unordered_map<Value, Value> true_positions_;
  std::vector<Value> guarded_;
  Value entropy_;
  int64_t draws_ = 0;
  SymbolicContents contents_;
  ExcessPrecision precision_;
  std::vector<std::string>* findings_ = nullptr;
  std::vector<ir::FileNode>* listed_ = nullptr;
};

}  // namespace weft::onnx
