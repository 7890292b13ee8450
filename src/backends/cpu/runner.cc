#include "backends/cpu/runner.h"

#include <algorithm>
#include <chrono>

#include "base/arithmetic.h"
#include "plan/arena.h"

namespace weft::cpu {

void Runner::bind(const Binder& binder) {
  steps_.clear();
  place_storages(binder);
  scratch_bytes_ = 0;
  for (const Step& step : plan_.steps) {
    const auto is_empty = [&](const plan::Axis& axis) { return binder.size(axis.size) == 0; };
    if (std::ranges::any_of(step.places[0].axes, is_empty)) continue;
    steps_.push_back({&step, step.bind(binder, step.places)});
    scratch_bytes_ = std::max<size_t>(scratch_bytes_, round_up(steps_.back().task->scratch_bytes(), Memory::alignment));
  }
  scratch_.reserve(scratch_bytes_ * pool_.threads());
}

void Runner::place_storages(const Binder& binder) {
  ports_.clear();
  std::vector<int> in_arena;
  for (int number = 0; number < std::ssize(plan_.storages); ++number) {
    const Storage& storage = plan_.storages[number];
    if (storage.last_step < storage.first_step) continue;
    // No step writes to a constant or an input.
    if (storage.data) {
      bases_[number] = const_cast<std::byte*>(storage.data->bytes().data());
    } else {
      (storage.kind == Storage::Kind::arena ? in_arena : ports_).push_back(number);
    }
  }
  std::ranges::stable_sort(in_arena, {}, [&](int number) { return plan_.storages[number].first_step; });
  std::vector<plan::Lifetime> lifetimes;
  for (const int number : in_arena) {
    const Storage& storage = plan_.storages[number];
    lifetimes.push_back({static_cast<size_t>(binder.size(storage.bytes)), storage.first_step, storage.last_step});
  }
  const plan::Arena layout = plan::lay_out_arena(lifetimes);
  arena_.reserve(layout.bytes);
  for (size_t index = 0; index < in_arena.size(); ++index)
    bases_[in_arena[index]] = arena_.data() + layout.offsets[index];
}

Frame Runner::frame_for(const Arguments& arguments) {
  for (const int number : ports_) {
    const Storage& port = plan_.storages[number];
    void* data = port.kind == Storage::Kind::input ? const_cast<void*>(arguments.inputs[port.position])
                                                   : arguments.outputs[port.position];
    bases_[number] = static_cast<std::byte*>(data);
  }
  return {bases_, &pool_, scratch_.data(), scratch_bytes_};
}

void Runner::run(const Arguments& arguments) {
  const Frame frame = frame_for(arguments);
  for (const BoundStep& bound : steps_) bound.task->run(frame);
}

std::vector<StepProfile> Runner::profile(const Arguments& arguments) {
  const Frame frame = frame_for(arguments);
  std::vector<StepProfile> profiles;
  profiles.reserve(steps_.size());
  for (const auto& [step, task] : steps_) {
    const auto start = std::chrono::steady_clock::now();
    task->run(frame);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    profiles.push_back({std::string(step->kernel), step->label, taken.count(), task->operations()});
  }
  return profiles;
}

}  // namespace weft::cpu
