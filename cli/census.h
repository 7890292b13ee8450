// What a model's file holds, in every branch and at any sizes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/descriptor.h"

namespace weft::cli {

struct Census {
  std::string format;
  std::string version{};
  std::string least_target{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Port> variables{};
  std::map<std::string, int> operators{};
  int64_t parameters = 0;  // The elements of all constants.
  int64_t parameter_bytes = 0;
};

// An ONNX or TOSA file is not loaded, so it may have operators that weft cannot run.
Census take_census(const std::string& path);

}  // namespace weft::cli
