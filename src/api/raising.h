// Restating any model as calls of WebNN's operators, which is all that a .webnn file can hold.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weft/model.h"
#include "weft/number.h"

namespace weft {

// By the name of an input.
struct FixedInputs {
  std::map<std::string, std::vector<int64_t>> shapes{};
  std::map<std::string, Number> values{};  // Such an input becomes a constant.
};

// The result is valid at all sizes that stay free. Throws if the model branches on one of them, or has nodes that WebNN
// lacks, which are listed.
Model as_webnn(const Model& model, const FixedInputs& fixed = {});

}  // namespace weft
