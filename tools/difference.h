// How far one backend's tensor lies from another's.
#pragma once

#include <cstdint>
#include <string>

#include "base/scalar.h"
#include "tools/elements.h"

namespace weft::tools {

// Errors are relative: fractions of the expected tensor's largest finite magnitude.
struct Tolerance {
  double floats = 0;
  double integers = 0;
  // Whether a quantised tensor may be off by one step besides. A sum that is nearly half way rounds either way.
  bool allows_one_step = false;
  // Whether floats are held to it in norm too, and not locally. That suits noise.
  bool holds_in_norm = false;
};

struct Difference {
  OperandDescriptor given;
  OperandDescriptor expected;
  // The largest, as such a share. It is infinite where the shapes differ, or a NaN or an infinity has no match.
  double relative = 0;
  double in_norm = 0;        // The differences' norm, over the expected tensor's.
  bool is_one_step = false;  // Whether only that has excused it.
  bool departs_in_norm = false;
  int64_t departures = 0;  // Elements beyond the tolerance.
  // Whether they exceed it only when measured against their neighbours. `relative` is then measured in that way too.
  bool is_local = false;
  // Where the largest is.
  int64_t position = 0;
  Scalar given_element{};
  Scalar expected_element{};

  bool departs() const { return departures > 0 || departs_in_norm || given != expected; }
};

// A tensor's largest value would hide an error of 580 in numbers near 1, if another part of it holds 1e9. So floats are
// also compared in runs of neighbours along each axis, each run against its own largest value.
Difference compare(const Elements& given, const Elements& expected, Tolerance tolerance);

// `float32[2,3] departs by 0.5 in 1 of 6 elements; at [0,2] cpu gives 3 and reference 6`, or `float32[2,3] is the
// same`.
std::string describe(const Difference& difference, std::string_view given_by, std::string_view expected_by);

}  // namespace weft::tools
