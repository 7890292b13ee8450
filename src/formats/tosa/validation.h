// All the rules, over a whole file.
#pragma once

#include <vector>

#include "formats/tosa/network.h"
#include "weft/error.h"

namespace weft::tosa {

struct Verdict {
  Network network{};
  std::vector<Problem> problems{};
  Target least_target{};
};

Verdict judge(const File& file, const Target& target);

// Throws if there are any, listing the first few.
void refuse(const std::vector<Problem>& problems, ErrorKind kind = ErrorKind::invalid_file);

}  // namespace weft::tosa
