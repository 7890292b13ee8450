#include "backends/cpu/compile/choices.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace weft::cpu {

std::span<const std::string_view> optional_rewrites() {
  static constexpr auto names = std::to_array<std::string_view>(
      {"raise_gelu",           "raise_softmax",  "raise_rms_norm",  "raise_rope",     "contract_dequantized",
       "choose_storage_types", "inline_numbers", "reduce_strength", "fold_scales",    "invert_divisors",
       "contract_bytes",       "fuse_maps",      "delay_reshapes",  "fuse_epilogues", "winograd",
       "split_floats",         "merge_scales",   "fuse_attention",  "micro_batching", "depth_first_tiling"});
  return names;
}

bool Choices::allows(std::string_view rewrite) const {
  ensure(std::ranges::count(optional_rewrites(), rewrite) > 0, "a rewrite that may be skipped is listed");
  return std::ranges::count(skipped, rewrite) == 0;
}

Precision Choices::precision_of(const ir::Node& contraction) const {
  return precision == Precision::standard && contraction.sensitivity == ir::Sensitivity::direct ? Precision::strict
                                                                                                : precision;
}

}  // namespace weft::cpu
