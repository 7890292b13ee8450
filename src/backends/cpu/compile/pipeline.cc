#include "backends/cpu/compile/pipeline.h"

#include "backends/cpu/compile/bfloat16.h"
#include "backends/cpu/compile/coded_weights.h"
#include "backends/cpu/compile/finished_contract.h"
#include "backends/cpu/compile/narrow_contract.h"
#include "backends/cpu/compile/planner.h"
#include "backends/cpu/compile/quantized.h"
#include "ir/verifier.h"
#include "ops/conversion.h"
#include "passes/common_subexpressions.h"
#include "passes/gelu.h"
#include "passes/maps.h"
#include "passes/narrowing.h"
#include "passes/sensitivity.h"
#include "passes/views.h"

namespace weft::cpu {
namespace {

bool dequantizes(const ir::Node& node) { return node.as<ops::DequantizeLinear>() != nullptr; }

// Each takes a contraction of float32 to a narrower type.
std::vector<ir::Rule> narrowings(const Kernels& kernels, Precision precision) {
  if (precision == Precision::strict) return {keep_weights_coded(kernels, false)};
  std::vector<ir::Rule> rules{contract_dequantized, keep_weights_coded(kernels, true)};
  if (precision == Precision::bf16 && kernels.narrow().bfloat16 != nullptr)
    rules.push_back(contract_bfloat16(kernels.matrix_unit != nullptr));
  return rules;
}

}  // namespace

void prepare(ir::Graph& graph, const Kernels& kernels, const Choices& choices) {
  using namespace passes;
  const auto apply = [&](std::vector<ir::Rule> rules) {
    std::erase_if(rules, [&](const ir::Rule& rule) { return !choices.allows(rule.name); });
    ir::rewrite(graph, rules);
  };
  mark_sensitivity(graph);
  if (choices.precision != Precision::strict) apply({raise_gelu});
  ir::lower(graph, [](const ir::Node& node) { return runs_whole(node) || dequantizes(node); });
  ir::rewrite(graph, std::array{isolate_padding, widen_combinations, expand_argmax, canonicalize});
  ir::verify(graph);
  apply(narrowings(kernels, choices.precision));
  ir::lower(graph, std::not_fn(dequantizes));
  apply({inline_numbers, reduce_strength});
  merge_common_subexpressions(graph);
  // Contractions take their share of the maps while each is still one operation.
  std::vector<ir::Rule> finishes{finish_contracts, contract_bytes};
  if (choices.precision != Precision::strict) finishes.push_back(invert_divisors);
  apply(finishes);
  apply({fuse_maps_unless(would_widen_finish), delay_reshapes});
  apply({fuse_maps_unless(finish_different_sums), delay_reshapes});
}

}  // namespace weft::cpu
