#include "backends/cpu/compile/pipeline.h"

#include <algorithm>
#include <array>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/compile/planner.h"
#include "backends/cpu/gemm/gemm.h"
#include "base/error.h"
#include "ir/verifier.h"
#include "ops/attention.h"
#include "ops/block_codes.h"
#include "ops/conversion.h"
#include "ops/fixed_point.h"
#include "ops/normalization.h"
#include "passes/attention.h"
#include "passes/bytes.h"
#include "passes/canonical.h"
#include "passes/convolutions.h"
#include "passes/decompose.h"
#include "passes/epilogues.h"
#include "passes/gathers.h"
#include "passes/maps.h"
#include "passes/masks.h"
#include "passes/overlap_add.h"
#include "passes/quantized.h"
#include "passes/raising.h"
#include "passes/sensitivity.h"
#include "passes/slices.h"
#include "passes/storage_types.h"

namespace weft::cpu {
namespace {

bool dequantizes(const ir::Node& node) {
  return node.as<ops::DequantizeLinear>() != nullptr || node.as<ops::DequantizeBlocks>() != nullptr;
}

ir::Value lowered(ops::Rescale rescale, ir::Operands operands) {
  if (rescale.type == int8) {
    rescale.type = uint8;
    for (int64_t* number : {&rescale.output_zero, &rescale.low, &rescale.high}) *number += 128;
    return passes::as_signed(lowered(rescale, operands));
  }
  const ir::Value narrow = rescale.lower_to_scale(operands);
  return narrow ? narrow : rescale.lower(operands)[0];
}

std::vector<ir::Value> lower_rescale(const ir::Node& node) {
  const auto* rescale = node.as<ops::Rescale>();
  return rescale != nullptr ? std::vector{lowered(*rescale, node.operands)} : std::vector<ir::Value>();
}

// Under `bf16` precision: whether rounding both operands is the fastest way.
bool gains_from_bfloat16(const ir::Contract& contract, const GemmKernel& kernel) {
  const ir::Shape& sizes = contract.loops.sizes;
  ir::Dim n = 1;
  ir::Dim k = 1;
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    if (loop >= contract.loops.rank) k = k * sizes[loop];
    if (loop < contract.loops.rank && !mentions(contract.lhs, loop)) n = n * sizes[loop];
  }
  // Winograd's method saves more than the vector units' factor of two, on an image of many patches.
  const std::vector<ir::Window> windows = find_windows(contract.lhs, contract.loops);
  const auto is_dense_3x3 = [&](const ir::Window& window) {
    return window.stride == 1 && window.dilation == 1 && same(sizes[window.filter_loop], 3) &&
           !is_below(sizes[window.image_loop], 12);
  };
  const bool suits_winograd = !is_below(k, 32 * 9) && windows.size() == 2 && std::ranges::all_of(windows, is_dense_3x3);
  if (kernel.is_matrix_unit()) return !is_below(n, 64) && !is_below(k, 64);
  return !is_below(n, 16) && !is_below(k, 16) && !suits_winograd;
}

passes::StorageOptions storage_options(const Kernels& kernels, Precision precision) {
  passes::StorageOptions options{.allows_weight_only = precision != Precision::strict};
  if (const GemmKernel* kernel = precision == Precision::bf16 ? find_gemm(kernels, bfloat16, bfloat16) : nullptr)
    options.prefers_bfloat16 = [kernel](const ir::Contract& contract) {
      return gains_from_bfloat16(contract, *kernel);
    };
  return options;
}

}  // namespace

std::span<const std::string_view> optional_rewrites() {
  static constexpr auto names = std::to_array<std::string_view>(
      {"raise_gelu",           "raise_softmax",  "raise_rms_norm",  "raise_rope",        "contract_dequantized",
       "choose_storage_types", "inline_numbers", "reduce_strength", "fold_scales",       "invert_divisors",
       "contract_bytes",       "fuse_maps",      "delay_reshapes",  "fuse_epilogues",    "winograd",
       "split_floats",         "merge_scales",   "fuse_attention",  "micro_batching",    "depth_first_tiling",
       "spread_small_groups",  "pair_terms",     "keep_bytes",      "overlap_transposed"});
  return names;
}

bool Choices::allows(std::string_view rewrite) const {
  ensure(std::ranges::count(optional_rewrites(), rewrite) > 0, "a rewrite that may be skipped is listed");
  return std::ranges::count(skipped, rewrite) == 0;
}

Precision Choices::precision_of(const ir::Node& contraction) const {
  if (contraction.results[0].element == float64) return Precision::strict;
  return precision == Precision::standard && contraction.sensitivity == ir::Sensitivity::direct ? Precision::strict
                                                                                                : precision;
}

void prepare(ir::Graph& graph, const Kernels& kernels, const Choices& choices) {
  using namespace passes;
  const auto apply = [&](std::vector<ir::Rule> rules) {
    std::erase_if(rules, [&](const ir::Rule& rule) { return !choices.allows(rule.name); });
    ir::rewrite(graph, rules);
  };
  mark_sensitivity(graph);
  const bool may_round = choices.precision != Precision::strict;
  apply(may_round ? std::vector{raise_gelu, overlap_transposed} : std::vector{overlap_transposed});
  const bool fuses_attention = choices.allows("fuse_attention");
  ir::lower(graph, [&](const ir::Node& node) {
    return (runs_whole(node) && (fuses_attention || !node.as<ops::Attention>())) || dequantizes(node) ||
           node.as<ops::Rescale>() != nullptr ||
           (node.as<ops::InstanceNormalization>() && node.results[0].element == float32);
  });
  ir::expand(graph, lower_rescale);
  ir::rewrite(graph, std::array{split_instance_norm, isolate_padding, widen_combinations, expand_argmax, canonicalize,
                                delay_padding, hoist_slices, join_gathers});
  ir::verify(graph);
  if (may_round) apply({contract_dequantized});
  apply(may_round ? std::vector{raise_softmax, raise_rms_norm, raise_rope} : std::vector{raise_rope});
  if (fuses_attention)
    ir::rewrite(graph,
                std::array{raise_attention(may_round), read_caches_in_place(may_round), inline_masks, canonicalize});
  apply({choose_storage_types(storage_options(kernels, choices.precision))});
  ir::lower(graph, std::not_fn(dequantizes));
  apply({inline_numbers, reduce_strength});
  keep_channels_first(graph, kernels.lanes);
  if (choices.allows("spread_small_groups")) spread_small_groups(graph, kernels.lanes);
  merge_common_subexpressions(graph);
  // These look at maps while each is still one operation.
  std::vector<ir::Rule> algebra{contract_bytes, inline_numbers, delay_reshapes};
  if (may_round) algebra.insert(algebra.end(), {fold_scales, invert_divisors});
  apply(algebra);
  ir::rewrite(graph, std::array{widen_unsigned});
  apply({fuse_maps_unless(crosses_quantization), keep_bytes, delay_reshapes});
  apply({fuse_maps_unless(spoils_quantization), delay_reshapes});
  merge_fused_maps(graph);
}

}  // namespace weft::cpu
