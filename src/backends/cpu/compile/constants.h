// Values that depend on no input. They are computed only when something asks for their data, so a weight that is
// only ever packed is never kept in any other form, and what is kept is shared by all the model's traces.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "backends/cpu/steps/step.h"
#include "base/constant.h"
#include "ir/graph.h"

namespace weft::cpu {

using KnownValues = std::unordered_map<ir::Value, Constant>;

// The nodes that `roots` need, each after its operands, down to literals and known values.
std::vector<const ir::Node*> schedule_unknown(std::span<const ir::Value> roots, const KnownValues& known);

class Constants {
 public:
  using Compute = std::function<Constant(ir::Value, const KnownValues&)>;
  // Gives the result's bytes, filled with zeros. It is called once.
  using Allocate = FunctionRef<std::byte*(size_t bytes)>;
  // If it returns false, the result is empty.
  using Derive = FunctionRef<bool(std::span<const Constant> sources, Allocate allocate)>;

  Constants(ConstantCache::Lease& cache, Compute compute, Workers& pool)
      : cache_(cache), compute_(std::move(compute)), pool_(&pool) {}
  // Computes nothing, and knows only literals and `known`.
  Constants(ConstantCache::Lease& cache, const KnownValues& known) : cache_(cache), known_(known) {}

  // Whether values that are not yet known may be computed.
  bool folds() const { return compute_ != nullptr; }
  const KnownValues& known() const { return known_; }
  // For sharing the work of deriving among threads. It has no storages and no scratch.
  Frame frame() const { return {{}, pool_, nullptr, 0, false}; }

  // The value's elements, dense and row-major.
  const Constant& data(ir::Value value);
  // What `derive` makes from such elements. `recipe` must tell it from everything else that is made from them.
  const Constant& derived(ir::Operands values, const std::string& recipe, Derive derive);

 private:
  const Constant* find(ir::Value value) const;
  std::string key(ir::Value value) const;
  std::pair<std::shared_ptr<const Memory>, std::span<std::byte>> allocate(size_t size);
  void touch_next_pages();

  ConstantCache::Lease& cache_;
  Compute compute_;
  Workers* pool_ = nullptr;
  KnownValues computed_;
  const KnownValues& known_ = computed_;
  std::shared_ptr<const Memory> slab_;  // Which derived constants share, until it is full.
  size_t slab_used_ = 0;
  size_t slab_touched_ = 0;
  size_t derived_bytes_ = 0;
};

// Memory as a constant, for when its type no longer matters.
Constant as_bytes(Memory memory);

}  // namespace weft::cpu
