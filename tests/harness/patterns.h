// Matchers of regular expressions. GoogleTest's own know no classes or groups on Windows.
#pragma once

#include <gmock/gmock.h>

#include <regex>
#include <string>

namespace weft::harness {

// NOLINTBEGIN(readability-identifier-naming): named as GoogleTest's matchers are.
MATCHER_P(FitsPattern, pattern, "") { return std::regex_match(std::string(arg), std::regex(pattern)); }
MATCHER_P(HasPattern, pattern, "") { return std::regex_search(std::string(arg), std::regex(pattern)); }
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::harness
