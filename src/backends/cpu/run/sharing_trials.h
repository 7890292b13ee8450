// Whether a short plan runs faster on all its threads or on one.
//
// No estimate can tell. Cores that share a cache halve the time of a 50 microsecond network, and cores that do not,
// or are busy or asleep, double it. That changes from one second to the next in a virtual machine. So now and then
// both ways are timed, on the caller's own runs, whose results do not depend on the threads.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace weft::cpu {

class SharingTrials {
 public:
  using Time = std::chrono::nanoseconds;

  // A plan that takes longer is always shared.
  static constexpr Time longest = std::chrono::microseconds(500);
  static constexpr int timed_runs = 13;  // Of each way. Sleeping workers need a few to wake, so the median counts.
  static constexpr int first_rest = 50;  // In runs, as is the next.
  static constexpr int rest = 1000;

  // Of the next run.
  bool shares() const { return shares_ != (phase_ == Phase::rival); }
  bool is_timed() const { return phase_ != Phase::rest; }
  // After each run. Its time matters only if is_timed().
  void note(Time time);

 private:
  enum class Phase : uint8_t { rest, usual, rival };

  void finish(Time median);
  void begin(Phase phase, int runs);

  bool shares_ = true;  // Usually.
  Phase phase_ = Phase::rest;
  int runs_left_ = first_rest;
  std::array<Time, timed_runs> times_{};  // Of this phase, from the last to the first.
  Time usual_{};
};

}  // namespace weft::cpu
