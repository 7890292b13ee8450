// What the engine may do to a graph.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "weft/precision.h"

namespace weft::cpu {

struct Choices {
  Precision precision = Precision::strict;
  std::vector<std::string> skipped{};  // Of optional_rewrites().

  bool allows(std::string_view rewrite) const { return std::ranges::count(skipped, rewrite) == 0; }
};

}  // namespace weft::cpu
