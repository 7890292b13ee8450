// What a Stream carries from one run to the next.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/data_type.h"

namespace weft {

struct StreamOptions {
  // From the name of an output to that of the input which takes it in the next run. If absent, the usual names are
  // paired, such as "present.0.key" with "past_key_values.0.key".
  std::optional<std::map<std::string, std::string>> carry{};
  // float16 or bfloat16, in which wider floats are then stored.
  std::optional<DataType> state_type{};
  // Outputs of which only the last position along axis 1 is wanted, such as a language model's "logits".
  std::vector<std::string> last_only{};
};

}  // namespace weft
