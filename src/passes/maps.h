// Rewrites that make fewer and cheaper maps.
#pragma once

#include <optional>

#include "base/scalar.h"
#include "ir/rewrite.h"

namespace weft::passes {

// The number that every element of `value` is, if that can be seen without running anything.
std::optional<Scalar> uniform_value(ir::Value value);

// The one number that fills a constant of bytes. Files give symmetric weights a zero point for each channel, all alike.
std::optional<int64_t> common_byte(ir::Value bytes);

// The operand of a map that is one cast.
ir::Value under_cast(ir::Value value);

// map(x, broadcast(2)) -> map(x), with the 2 in its expression. Arithmetic on numbers alone is done at once.
extern const ir::Rule inline_numbers;

// pow(x, 2) -> x * x, pow(x, 3) -> x * x * x, and x / 8 -> x * 0.125, which is exact.
extern const ir::Rule reduce_strength;

// map(map(x), y) -> map(x, y), where nothing else reads the inner map.
extern const ir::Rule fuse_maps;
using KeepApart = bool (*)(ir::Value outer, ir::Value inner);
ir::Rule fuse_maps_unless(KeepApart keep_apart);
// One such fusion, whoever else reads `inner`. Nothing if the map would be too large.
ir::Value fuse_map(ir::Value outer, ir::Value inner);
// Fusion stops before a map reads more tensors and axes than this.
inline constexpr int max_fused_leaves = 8;

}  // namespace weft::passes
