// What the conformance, operator and accuracy suites run on.
#pragma once

#include <string>
#include <vector>

#include "weft/context.h"

namespace weft::harness {

// The backend that WEFT_TEST_BACKEND names, to be tested instead of the usual ones. Empty if there is none.
std::string chosen_backend();

std::vector<std::string> backends();
// The backends, with "cpu" once for each instruction set that this machine has: "cpu_avx2" and so on.
std::vector<std::string> engines();

// For a name from either list.
Context make_context(const std::string& name);

}  // namespace weft::harness
