#include "backends/gpu/operators.h"
#include "backends/gpu/planner.h"
#include "ir/loop_roles.h"
#include "ir/verifier.h"
#include "ops/block_codes.h"
#include "ops/conversion.h"
#include "passes/attention.h"
#include "passes/canonical.h"
#include "passes/decompose.h"
#include "passes/maps.h"
#include "passes/masks.h"
#include "passes/raising.h"
#include "passes/sensitivity.h"
#include "passes/storage_types.h"

namespace weft::gpu {
namespace {

bool dequantizes(const ir::Node& node) {
  return node.as<ops::DequantizeLinear>() != nullptr || node.as<ops::DequantizeBlocks>() != nullptr;
}

// Whether it has a tensor core's worth of columns and of terms.
bool fills_a_fragment(const ir::Contract& contract) {
  ir::Dim columns = 1;
  ir::Dim terms = 1;
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    ir::Dim& count = loop < contract.loops.rank ? columns : terms;
    if (loop >= contract.loops.rank || !mentions(contract.lhs, loop)) count = count * contract.loops.sizes[loop];
  }
  return (columns >= 16 && terms >= 16).is_certain();
}

}  // namespace

HostTables prepare(ir::Graph& graph, const Traits& traits, Precision precision) {
  using namespace passes;
  const bool may_round = precision != Precision::strict;
  const auto is_taken = [&](const ir::Node& node) { return runs_whole(node, traits); };
  mark_sensitivity(graph);
  if (may_round) ir::rewrite(graph, std::array{raise_gelu});
  ir::lower(graph, [&](const ir::Node& node) { return is_taken(node) || dequantizes(node); });
  ir::rewrite(graph, std::array{widen_combinations, expand_argmax, canonicalize});
  if (may_round) ir::rewrite(graph, std::array{raise_softmax, raise_rms_norm});
  ir::rewrite(graph,
              std::array{raise_attention(may_round), read_caches_in_place(may_round), inline_masks, canonicalize});

  StorageOptions storage{.allows_weight_only = may_round};
  if (precision == Precision::bf16 && traits.tensor_core_types.contains(bfloat16))
    storage.prefers_bfloat16 = fills_a_fragment;
  ir::rewrite(graph, std::array{choose_storage_types(storage)});
  // What was raised may be more than a kernel takes.
  ir::lower(graph, is_taken);
  HostTables tables = traits.has_float64 ? HostTables() : HostTables(graph);
  ir::rewrite(graph, std::array{widen_combinations, canonicalize, inline_numbers, reduce_strength});
  merge_common_subexpressions(graph);
  ir::verify(graph);
  ir::rewrite(graph, std::array{fuse_maps});
  merge_fused_maps(graph);
  return tables;
}

}  // namespace weft::gpu
