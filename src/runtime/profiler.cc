#include "runtime/profiler.h"

#include <utility>

namespace weft::runtime {

void Profiler::run_program(const Stage& stage, Instance& instance, const Arguments& arguments) {
  const Clock::time_point start = Clock::now();
  for (size_t number = 0; StepProfile& step : instance.profile(arguments)) add(stage, number++, std::move(step));
  accounted_ += Clock::now() - start;
}

void Profiler::run_host_op(const Stage& stage, FunctionRef<void()> run) {
  const Stage* outer = std::exchange(outermost_, outermost_ != nullptr ? outermost_ : &stage);
  const Clock::duration before = accounted_;
  const Clock::time_point start = Clock::now();
  try {
    run();
  } catch (...) {
    outermost_ = outer;
    throw;
  }
  const std::chrono::duration<double> own = Clock::now() - start - (accounted_ - before);
  outermost_ = outer;
  add(stage, 0, {std::string(stage.host_op->definition().name), stage.label, own.count()});
  accounted_ = before + (Clock::now() - start);
}

void Profiler::add(const Stage& stage, size_t number, StepProfile step) {
  if (outermost_ != nullptr) step.within = outermost_->label;
  const Key key{&stage, number, step.label};
  add(key, std::move(step));
}

void Profiler::merge(Profiler other) {
  std::vector<const Key*> keys(other.steps_.size());
  for (const auto& [key, position] : other.positions_) keys[position] = &key;
  for (size_t position = 0; position < keys.size(); ++position) add(*keys[position], std::move(other.steps_[position]));
}

void Profiler::add(const Key& key, StepProfile step) {
  const auto [entry, is_new] = positions_.try_emplace(key, steps_.size());
  if (is_new) return steps_.push_back(std::move(step));
  StepProfile& total = steps_[entry->second];
  total.seconds += step.seconds;
  total.operations += step.operations;
  total.least_seconds += step.least_seconds;
}

}  // namespace weft::runtime
