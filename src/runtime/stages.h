// A trace, cut around its host ops. Most traces have none, and are one stage.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "ir/range_check.h"
#include "ir/tape.h"

namespace weft::runtime {

// The range checks of a trace, as one hidden output of its last stage and a test of that on the host.
class RangeChecks {
 public:
  RangeChecks() = default;
  // Takes those among `nodes`. If there are any, `graph` gains the output.
  RangeChecks(ir::Graph& graph, std::span<const ir::Node* const> nodes);

  bool empty() const { return checks_.empty(); }
  // Throws for the first that fails. `extremes` is the hidden output.
  void enforce(std::span<const int64_t> extremes, const ir::Sizes& sizes) const;

 private:
  struct Entry {
    ir::RangeCheck check;
    ir::Dim count;  // Of its elements. Vendors' runtimes disagree on the min and max of an empty tensor.
    size_t least;   // Their minimum is extremes[least], and their maximum extremes[least + 1].
  };

  std::vector<Entry> checks_;
};

// The host op that puts its operand's elements on the tape. It has no results.
struct Observe {
  static const ir::Definition definition;
};

struct Stage {
  // Where an operand comes from.
  struct Origin {
    static constexpr int input = -1;
    static constexpr int absent = -2;
    int stage = absent;
    int position = 0;
  };

  // One of these two.
  std::unique_ptr<Program> program{};
  std::optional<ir::Operation> host_op{};

  std::string label{};
  std::vector<Origin> operands{};
  std::vector<ir::TensorType> results{};
  RangeChecks checks{};  // Of the last stage. If there are any, its last result is theirs.

  bool observes() const { return host_op && host_op->as<Observe>() != nullptr; }
  bool discovers_sizes() const { return host_op && host_op->definition().infer == nullptr; }
  bool adds_parameters() const { return observes() || discovers_sizes(); }
};

// `questions` are the host ops that added parameters to the tape, whether or not an output reads them. The last stage
// is a program, whose results are the graph's outputs.
std::vector<Stage> compile_stages(std::unique_ptr<ir::Graph> graph, std::span<const ir::Value> questions,
                                  Backend& backend, ConstantCache::Lease& constants);

// Compiles a graph that has no host ops.
std::unique_ptr<Program> compile_program(std::unique_ptr<ir::Graph> graph, Backend& backend,
                                         ConstantCache::Lease& constants);

}  // namespace weft::runtime
