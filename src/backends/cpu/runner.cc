#include "backends/cpu/runner.h"

#include <algorithm>
#include <chrono>

#include "backends/cpu/roofline.h"
#include "base/arithmetic.h"
#include "plan/arena.h"

namespace weft::cpu {

void Runner::bind(const ir::Sizes& sizes) {
  sizes_ = &sizes;
  place_storages(sizes);
  scratch_bytes_ = 0;
  const auto is_unchanged = [&](const auto& read) { return sizes(read.first) == read.second; };
  for (size_t number = 0; number < steps_.size(); ++number) {
    BoundStep& bound = steps_[number];
    if (!bound.task || !std::ranges::all_of(bound.sizes, is_unchanged)) bind_step(plan_.steps[number], bound, sizes);
    if (!bound.task) continue;
    scratch_bytes_ = std::max<size_t>(scratch_bytes_, round_up(bound.task->scratch_bytes(), Memory::alignment));
  }
  scratch_.reserve(scratch_bytes_ * pool_.threads());
}

void Runner::bind_step(const Step& step, BoundStep& bound, const ir::Sizes& sizes) const {
  bound.task.reset();
  bound.sizes.clear();
  const SizeReader reader{sizes, bound.sizes};
  const auto is_empty = [&](const plan::Axis& axis) { return reader(axis.size) == 0; };
  if (std::ranges::any_of(step.places[0].axes, is_empty)) return;
  bound.task = step.bind({*plan_.kernels, &reader, pool_.threads()}, step.places);
}

void Runner::place_storages(const ir::Sizes& sizes) {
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
    lifetimes.push_back({static_cast<size_t>(sizes(storage.bytes)), storage.first_step, storage.last_step});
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
  return {bases_, &pool_, scratch_.data(), scratch_bytes_, plan_.flushes_subnormals};
}

void Runner::run(const Arguments& arguments) {
  const Frame frame = frame_for(arguments);
  for (const BoundStep& bound : steps_) {
    if (bound.task) bound.task->run(frame);
  }
}

std::vector<StepProfile> Runner::profile(const Arguments& arguments) {
  const Frame frame = frame_for(arguments);
  std::vector<StepProfile> profiles;
  profiles.reserve(steps_.size());
  for (size_t number = 0; number < steps_.size(); ++number) {
    const Step& step = plan_.steps[number];
    Task* task = steps_[number].task.get();
    if (task == nullptr) continue;
    const auto start = std::chrono::steady_clock::now();
    task->run(frame);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    profiles.push_back({std::string(step.kernel), step.label, taken.count(), task->operations()});
  }
  // Apart from the steps, since measuring the machine empties its caches.
  const Roofline roofline(plan_, *sizes_);
  auto profile = profiles.begin();
  for (size_t number = 0; number < steps_.size(); ++number) {
    const Task* task = steps_[number].task.get();
    if (task != nullptr)
      (profile++)->least_seconds = roofline.least_seconds(plan_.steps[number], *task) / pool_.threads();
  }
  return profiles;
}

}  // namespace weft::cpu
