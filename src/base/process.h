// This process, and its children.
#pragma once

#include <optional>
#include <string>

#include "base/function_ref.h"

namespace weft {

int process_id();

// Runs `work` in a fork, whose standard output and error go nowhere. Gives its answer, or nothing if the fork died
// first. Only for a process of one thread.
std::optional<std::string> answer_of_child(FunctionRef<std::string()> work);

}  // namespace weft
