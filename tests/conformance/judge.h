// Running a numeric case through the public API, and comparing its results as the Web Platform Tests do.
#pragma once

#include <string>
#include <vector>

#include "conformance/cases.h"
#include "harness/trial.h"

namespace weft::conformance {

inline harness::Array to_array(const CaseTensor& tensor) {
  return {tensor.descriptor.data_type, tensor.descriptor.shape, tensor.elements};
}

std::vector<harness::Array> run(const Case& test, const std::string& backend, harness::Feed feed);

// The first way in which `results` are beyond the case's tolerance. Empty if there is none.
std::string find_fault(const Case& test, const std::vector<harness::Array>& results);

}  // namespace weft::conformance
