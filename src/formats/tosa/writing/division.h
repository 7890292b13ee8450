// Quotients and square roots of float32, which TOSA can only estimate: by RECIPROCAL and MUL, or RSQRT and RECIPROCAL.
//
// An estimate may be a unit or two off in the last place, so floor(41 * (1 / 41)) is 0. Where a later step would
// magnify that, one step of Newton's method follows, on a residual that is computed without rounding. The result is
// then exact whenever float32 can hold the true one.
#pragma once

#include <unordered_set>

#include "formats/tosa/writing/emitter.h"

namespace weft::tosa::emitting {

// The values of a legalized graph that reach a floor, a ceiling, a cast to integers, a comparison or an argMax. A sum
// of many terms or a transcendental function on the way ends the search, since TOSA leaves their rounding open anyway.
std::unordered_set<ir::Value> magnified_values(const ir::Graph& graph);

// The operands broadcast.
Handle quotient(Emitter& out, const Handle& x, const Handle& y, bool is_magnified);
Handle square_root(Emitter& out, const Handle& x, bool is_magnified);

}  // namespace weft::tosa::emitting
