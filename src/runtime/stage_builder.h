// Cutting a graph into stages, which may begin while the graph is still being traced.
//
// A program computes what the next host op needs and no earlier stage has. Its results are the values that anything
// else will read: those that are held, or read by nodes that are. So each node is compiled once. A node that depends on
// no data belongs to no stage, and is copied into each that reads it, so that weights stay constants.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/trace.h"

namespace weft::runtime {

class StageBuilder {
 public:
  StageBuilder(Trace& trace, Backend& backend) : trace_(trace), backend_(backend) {}

  void hold(ir::Value value) { count_holds(value, 1); }
  void release(ir::Value value) { count_holds(value, -1); }

  // Adds the stages that compute `operands`, and then the host op that is, or is about to be, node `id`. It is left
  // without results.
  Stage& add_host_op(int id, const ir::Operation& host_op, std::string_view label, ir::Operands operands);
  // Adds the stages that compute the graph's outputs, which are all that is held from now on.
  void finish(std::unique_ptr<ir::Graph> graph);

 private:
  struct NodeState {
    Stage::Origin first_result{};  // Absent until a stage gives them.
    int holds = 0;                 // By the reader, and by the held nodes that read it and are still to be computed.
  };

  NodeState& state_of(int id);
  bool is_given(const ir::Node& node);
  bool is_pending(const ir::Node& node) { return node.dependence == ir::Dependence::data && !is_given(node); }
  Stage::Origin origin_of(ir::Value value);
  void count_holds(ir::Value value, int change);
  void add_host_ops_behind(ir::Operands roots);
  Stage& add_ready_host_op(int id, const ir::Operation& host_op, std::string_view label, ir::Operands operands);
  std::vector<const ir::Node*> find_exports(ir::Operands roots);
  void add_program(ir::Operands results, bool is_last);
  void add_program(std::unique_ptr<ir::Graph> graph, ir::Operands inputs);

  Trace& trace_;
  Backend& backend_;
  std::vector<NodeState> states_;         // By id.
  std::vector<const ir::Node*> counted_;  // Scratch.
};

}  // namespace weft::runtime
