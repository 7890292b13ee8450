// The shapes and values that a caller gives a model's inputs before it is written.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/scalar.h"
#include "weft/descriptor.h"
#include "weft/number.h"

namespace weft::exporter {

// By the name of an input.
struct FixedInputs {
  std::map<std::string, std::vector<int64_t>> shapes{};
  std::map<std::string, Number> values{};  // Such an input becomes a constant.
};

struct SettledInput {
  Port port;
  bool is_fixed = false;  // Whether the caller named it. Then it has a shape, with no dynamic size.
  std::optional<Scalar> value{};
};

bool has_dynamic_size(const std::vector<Dimension>& shape);

// One for each of `inputs`. Throws if `fixed` names another, or gives one a shape or a value that it cannot have.
std::vector<SettledInput> settle(const std::vector<Port>& inputs, const FixedInputs& fixed);

}  // namespace weft::exporter
