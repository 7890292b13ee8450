// What every backend offers: compile once for a trace, bind once for a set of sizes, run.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/constant_cache.h"
#include "ir/graph.h"
#include "ir/tape.h"

namespace weft {

// Dense, row-major data for each of the graph's inputs and outputs, by position. Outputs overlap nothing.
struct Arguments {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
};

struct StepProfile {
  std::string kernel;
  std::string label;
  double seconds = 0;
  double operations = 0;  // Floating-point operations, where the step is a contraction.
};

// One caller's working memory for a Program, which must outlive it.
class Instance {
 public:
  virtual ~Instance() = default;

  // `sizes` must stay as it is until the next call.
  virtual void bind(const ir::Sizes& sizes) = 0;
  virtual void run(const Arguments& arguments) = 0;
  // Runs once, timing each step.
  virtual std::vector<StepProfile> profile(const Arguments& arguments) = 0;
};

// The compiled form of one trace. Immutable, and so shared among threads.
class Program {
 public:
  virtual ~Program() = default;

  virtual std::unique_ptr<Instance> instantiate() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // May rewrite the graph and add to its tape. The backend, the tape and `constants` outlive the result.
  virtual std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& constants) = 0;
};

}  // namespace weft
