// Rewrites that leave an engine fewer kinds of primitive to implement.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// Whether a view only adds or removes elements at the ends of its axes.
bool only_pads(ir::Value view);

// A view with padding -> a view without, of a view that only pads.
extern const ir::Rule isolate_padding;

// Contractions, reductions, scans and combining scatters of types that C++ lacks -> the same between casts.
extern const ir::Rule widen_combinations;

// The position of an extreme -> the least position at which an element equals the extreme or is NaN.
extern const ir::Rule expand_argmax;

}  // namespace weft::passes
