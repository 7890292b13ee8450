// Ends a run that only asks for much memory or time, which says nothing about safety.
#pragma once

#include "base/function_ref.h"

namespace weft::fuzz {

// Past the budget every allocation fails, so the ways out of a failed one are tested too.
void run_within_budget(FunctionRef<void()> body);

}  // namespace weft::fuzz
