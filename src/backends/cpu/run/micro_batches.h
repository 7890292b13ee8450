// Micro-batching: taking a large batch through some steps a few items at a time, so that what lies between the steps
// stays in the cache.
#pragma once

#include <map>
#include <vector>

#include "backends/cpu/run/plan.h"

namespace weft::cpu {

// Consecutive steps, none of which mixes the items along its first axis.
struct MicroBatchRun {
  int first_step = 0;
  int end_step = 0;
  int64_t items = 0;  // In each turn.
  int64_t turns = 0;
  std::map<int, int64_t> item_bytes{};  // Of each storage that the steps use, or 0 if all the items share it.

  // Whether no other step uses the storage, which then holds one turn's items.
  bool encloses(const Storage& storage) const {
    return storage.kind == Storage::Kind::arena && storage.first_step >= first_step && storage.last_step < end_step;
  }
};

// In order. Each has two steps or more, and two turns or more.
std::vector<MicroBatchRun> find_micro_batches(const Plan& plan, const ir::Sizes& sizes, int threads);

}  // namespace weft::cpu
