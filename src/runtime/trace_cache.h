// The compiled traces of one model on one backend.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "base/constant_cache.h"
#include "ir/source.h"
#include "ir/tape.h"

namespace weft::runtime {

// What all compilations of a model share.
struct LoadedModel {
  std::unique_ptr<const ir::Source> source;
  ConstantCache constants{};
};

// Valid for all inputs of these ranks whose free sizes pass the tape's guards.
struct Trace {
  explicit Trace(ConstantCache& cache) : constants(cache) {}

  std::vector<size_t> input_ranks;
  ir::Tape tape;
  std::vector<ir::TensorType> outputs;
  ConstantCache::Lease constants;
  std::unique_ptr<Program> program;
};

// Safe to call from any number of threads.
class TraceCache {
 public:
  static constexpr size_t capacity = 8;

  // A model without free sizes is compiled at once.
  TraceCache(std::shared_ptr<LoadedModel> model, std::shared_ptr<Backend> backend);

  const ir::Source& source() const { return *model_->source; }

  // A trace for `inputs`, which must fit the source's ports; compiled now if need be. `sizes` receives its replayed
  // tape, and `parameters` is room to work in.
  std::shared_ptr<const Trace> find(std::span<const OperandDescriptor> inputs, ir::Sizes& sizes,
                                    std::vector<int64_t>& parameters);

  struct Statistics {
    size_t traces = 0;             // Compiled so far.
    size_t derived_constants = 0;  // Folded or packed so far, for the model.
  };
  Statistics statistics() const;

 private:
  std::shared_ptr<const Trace> compile(std::span<const OperandDescriptor> inputs) const;

  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<Backend> backend_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const Trace>> traces_;  // The most recently used first.
  size_t compiled_ = 0;
};

}  // namespace weft::runtime
