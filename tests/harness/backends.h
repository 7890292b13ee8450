// What the conformance, operator and accuracy suites run on.
#pragma once

#include <string>
#include <vector>

#include "weft/context.h"

namespace weft::harness {

inline std::vector<std::string> backends() { return {"reference", "cpu"}; }
// The backends, with "cpu" once for each instruction set that this machine has: "cpu_avx2" and so on.
std::vector<std::string> engines();

// For a name from either list.
Context make_context(const std::string& name);

}  // namespace weft::harness
