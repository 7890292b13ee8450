// Whether a file is a valid graph, and what it asks of an implementation.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "weft/export.h"
#include "weft/tosa/file.h"
#include "weft/tosa/target.h"

namespace weft::tosa {

struct Problem {
  std::string region{};
  std::string block{};
  std::optional<size_t> position{};  // In Block::operators, unless the block itself is at fault.
  Op op{};                           // At that position.
  std::string message{};
};

// `region "main", block "main", operator 3 (ADD): ...`
WEFT_API std::string to_string(const Problem& problem);

// For each operator that a run can reach, the first rule that it breaks, and all that it needs beyond the target.
// Throws if the target has no profile, or an extension without its profile.
WEFT_API std::vector<Problem> validate(const File& file, const Target& target = Target::all());

// A file that either profile can run gets the integer one. Throws if no target can run it.
WEFT_API Target least_target(const File& file);

}  // namespace weft::tosa
