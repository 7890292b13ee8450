// The backends that the conformance, operator and accuracy suites run on.
#pragma once

#include <string>
#include <vector>

namespace weft::harness {

inline std::vector<std::string> backends() { return {"reference", "cpu"}; }

}  // namespace weft::harness
