// The step of ops::Interpolate, from float32 or bytes to float32.
#pragma once

#include <optional>

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// The operands that say what is done along one axis. Both are dense.
struct Taps {
  int axis = 0;
  Place indices{};
  Place weights{};
};

// Whether the source is rows along `across`, without gaps, that follow each other along `down`.
bool lie_as_rows(const Place& source, int down, int across);

// A `prelude` comes first, along an axis for which that holds. It is done a few rows at a time, and never stored.
Step interpolation_step(const Place& result, const Place& source, const Taps& taps, const std::optional<Taps>& prelude);

}  // namespace weft::cpu
