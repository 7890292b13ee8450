// What std::vector lacks before C++23.
#pragma once

#include <vector>

namespace weft {

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace weft
