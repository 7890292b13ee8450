// The operators that are one step, or one formula, and so are not lowered.
#pragma once

#include <optional>
#include <span>

#include "backends/gpu/plan.h"
#include "backends/gpu/traits.h"
#include "ops/attention.h"
#include "passes/storage_types.h"

namespace weft::gpu {

// A node's operands, of which some may be absent.
using Operands = std::span<const std::optional<Formula>>;

bool runs_whole(const ir::Node& node, const Traits& traits);

// For softmax and its logarithm, and layer and RMS normalisation. The step has no result yet.
Step rows_step(const ir::Node& node, Operands operands);

// Its loops are those of the result, with the heads cut into those of the keys and those that share one; and then the
// keys and their features. Its epilogue spans only the first of these, and it has no result yet.
Step attention_step(const ops::Attention& attention, Operands operands);

// A contraction whose right term unpacks its codes as it reads them.
struct Unpacking {
  ir::Contract contract;
  Formula left;
  Formula right;
};

// `bytes` holds the codes densely, and is a whole storage.
Unpacking unpacking_of(const passes::WeightOnlyContract& op, const Place& bytes, Operands operands);

}  // namespace weft::gpu
