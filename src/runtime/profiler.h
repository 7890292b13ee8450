// The time of each step of a run. A body's steps are listed once, with their totals.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/function_ref.h"
#include "runtime/trace.h"

namespace weft::runtime {

class Profiler {
 public:
  void run_program(const Stage& stage, Instance& instance, const Arguments& arguments);
  // Its time is what the programs of its bodies leave.
  void run_host_op(const Stage& stage, FunctionRef<void()> run);

  // Of another caller's runs.
  void merge(Profiler other);
  std::vector<StepProfile> steps() && { return std::move(steps_); }

 private:
  using Clock = std::chrono::steady_clock;

  using Key = std::tuple<const Stage*, size_t, std::string>;  // With the step's number and label.

  void add(const Stage& stage, size_t number, StepProfile step);
  void add(const Key& key, StepProfile step);

  std::vector<StepProfile> steps_;
  std::map<Key, size_t> positions_;
  const Stage* outermost_ = nullptr;  // The host op that is running.
  Clock::duration accounted_{};       // In stages that have ended, with the cost of timing them.
};

}  // namespace weft::runtime
