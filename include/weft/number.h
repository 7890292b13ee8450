// A number that will take the type of a tensor: WebNN's MLNumber.
#pragma once

#include <concepts>
#include <cstdint>
#include <variant>

namespace weft {

// Holds any double and any 64-bit integer exactly. In an integer tensor it saturates, ties round to even and NaN is 0.
struct Number {
  Number(double real = 0) : value(real) {}
  Number(std::signed_integral auto integer) : value(static_cast<int64_t>(integer)) {}
  Number(std::unsigned_integral auto integer) : value(static_cast<uint64_t>(integer)) {}

  std::variant<double, int64_t, uint64_t> value;
};

}  // namespace weft
