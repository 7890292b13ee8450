// The specification's rules for one operator. Each function throws at the first that is broken.
#pragma once

#include "formats/tosa/call.h"
#include "formats/tosa/demands.h"

namespace weft::tosa {

// What the operator's signature says: the number, ranks and types of its operands, and which must be constants.
void check_signature(const Call& call, Demands& demands);
// For a call that fits its signature: its attributes, its operands' sizes, and the regions that it runs.
void check_rules(const Call& call, Demands& demands);

void check_variable(const Symbol& variable, Demands& demands);
// Of the input at `position`, which is known only in a run if it is not a constant.
void check_zero_point(const Call& call, size_t position, double value);

}  // namespace weft::tosa
