// An input read as a series of choices. Once it is spent, each is the first.
#pragma once

#include <cstdint>
#include <iterator>
#include <vector>

#include "edges.h"
#include "targets.h"

namespace weft::fuzz {

class Choices {
 public:
  explicit Choices(Bytes input) : rest_(input) {}

  bool spent() const { return rest_.empty(); }

  size_t below(size_t limit) {
    if (spent()) return 0;
    const auto byte = std::to_integer<size_t>(rest_[0]);
    rest_ = rest_.subspan(1);
    return byte % limit;
  }

  // Mistakes are rare, so that most calls succeed and the sequence gets somewhere.
  bool mistake() { return below(64) == 63; }

  template <class List>
  auto one_of(const List& list) {
    return list[below(std::size(list))];
  }

  // Mostly from `least` to `least + 3`.
  int64_t number(int64_t least = 0) {
    const auto choice = static_cast<int64_t>(below(32));
    return choice >= 30 ? one_of(edges) : least + choice % 4;
  }

  template <class T>
  std::vector<T> numbers(size_t count, int64_t least = 0) {
    std::vector<T> list(count);
    for (T& entry : list) entry = static_cast<T>(number(least));
    return list;
  }

  // Counted back from the newest, or null.
  template <class T>
  T* handle(const std::vector<T*>& handles) {
    if (handles.empty() || mistake()) return nullptr;
    return handles[handles.size() - 1 - below(handles.size())];
  }

 private:
  Bytes rest_;
};

}  // namespace weft::fuzz
