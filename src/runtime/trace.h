// A model as compiled for some inputs: stages, cut around its host ops. Most traces have none, and are one stage.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/backend.h"
#include "ir/tape.h"
#include "runtime/range_checks.h"
#include "runtime/updates.h"

namespace weft::runtime {

class TraceCache;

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
  RangeChecks checks{};  // If there are any, its last result is theirs.

  bool observes() const { return host_op && host_op->as<Observe>() != nullptr; }
  bool discovers_sizes() const { return host_op && host_op->definition().infer == nullptr; }
  bool adds_parameters() const { return observes() || discovers_sizes(); }
};

// Valid for all inputs of these ranks whose dynamic sizes, and whose data where it was asked for, pass the tape's
// guards.
struct Trace {
  explicit Trace(ConstantCache& cache) : constants(cache) {}

  std::vector<size_t> input_ranks;
  ir::Tape tape;
  ConstantCache::Lease constants;
  std::vector<Stage> stages;    // The last is a program, whose results are the model's outputs.
  std::vector<Update> updates;  // For each of the source's outputs.

  // The traces of the bodies that its host ops have run so far.
  mutable std::mutex bodies_mutex;
  mutable std::unordered_map<const ir::Source*, std::shared_ptr<TraceCache>> bodies;
};

}  // namespace weft::runtime
