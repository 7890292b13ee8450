// Finding the parts of an expression that depend on one byte alone. However long such a part is, it is a table of 256
// entries: quantize(silu(dequantize(x))) costs one look-up.
#pragma once

#include <array>
#include <vector>

#include "ir/expression.h"

namespace weft::passes {

inline constexpr TypeSet byte_types{int8, uint8};

// By the bits of the argument and of the result.
using ByteTable = std::array<uint8_t, 256>;

// For each instruction, the earliest int8 or uint8 one that decides its value, which may be itself. Negative if none
// does.
std::vector<int> byte_sources(const ir::Expression& expression);

// What instruction `last` gives for each of `arguments` in the place of instruction `source`, which must decide it.
std::vector<Scalar> evaluate_at(const ir::Expression& expression, int source, int last,
                                std::span<const Scalar> arguments);

// Both instructions give bytes.
ByteTable tabulate(const ir::Expression& expression, int source, int last);

// Whether entry x is x ^ flip.
bool only_flips(const ByteTable& table, uint8_t flip);

}  // namespace weft::passes
