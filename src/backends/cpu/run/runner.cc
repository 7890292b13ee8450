#include "backends/cpu/run/runner.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/run/roofline.h"
#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/error.h"

namespace weft::cpu {
namespace {

bool has_no_elements(const Place& place, const SizeReader& reader) {
  return std::ranges::any_of(place.axes, [&](const plan::Axis& axis) { return reader(axis.size) == 0; });
}

}  // namespace

template <class Visit>
void Runner::for_each_part(const Visit& visit) const {
  int next = 0;
  for (const MicroBatchRun& run : micro_batches_) {
    visit(Steps{next, run.first_step}, nullptr);
    visit(Steps{run.first_step, run.end_step, run.items}, &run);
    next = run.end_step;
  }
  visit(Steps{next, static_cast<int>(steps_.size())}, nullptr);
}

void Runner::bind(const ir::Sizes& sizes) {
  sizes_ = &sizes;
  trials_ = {};
  if (!std::exchange(is_bound_whole_, false) || !bind_changed()) bind_all();
  scratch_->reserve(scratch_bytes_ * pool_.threads());
  watch_.settle(sizes);
  is_bound_whole_ = micro_batches_.empty() && depth_first_runs_.empty();
}

// False if the arena must change, or if a step might now be worth cutting.
bool Runner::bind_changed() {
  constexpr int64_t small_bytes = 256 << 10;
  if (!storages_.still_fit(*sizes_)) return false;
  const auto is_large = [&](const Place& place) {
    return place.storage != Place::positions && (*sizes_)(plan_.storages[place.storage].bytes) > small_bytes;
  };
  const std::span<const int> changed = watch_.changed(*sizes_);
  for (const int number : changed) {
    const Step& step = plan_.steps[number];
    if (step.cut != Cut::none && std::ranges::any_of(step.places, is_large)) return false;
  }
  for (const int number : changed) {
    bind_step(number, 0);
    scratch_bytes_ = std::max<size_t>(scratch_bytes_, round_up(steps_[number].scratch_bytes, Memory::alignment));
  }
  return true;
}

void Runner::bind_all() {
  const ir::Sizes& sizes = *sizes_;
  storages_.check_affordable(sizes);
  for (BoundStep& step : steps_) {
    if (std::exchange(step.depth_first_run, -1) >= 0) step.tasks.clear();
  }
  micro_batches_ = find_micro_batches(plan_, sizes, pool_.threads());
  depth_first_runs_.clear();
  const auto arena_bytes = [&](std::span<const DepthFirstRun> runs) {
    return storages_.bytes_with(sizes, micro_batches_, runs);
  };
  for_each_part([&](const Steps& part, const MicroBatchRun*) {
    const size_t known = depth_first_runs_.size();
    find_depth_first_runs(plan_, part, sizes, pool_.threads(), arena_bytes, depth_first_runs_);
    for (const DepthFirstRun& run : std::span(depth_first_runs_).subspan(known)) bind_bands(run);
    for (int number = part.first; number < part.end; ++number) {
      if (steps_[number].depth_first_run < 0) bind_step(number, part.items);
    }
  });
  storages_.bind(sizes, micro_batches_, depth_first_runs_);
  scratch_bytes_ = 0;
  for (const BoundStep& step : steps_)
    scratch_bytes_ = std::max<size_t>(scratch_bytes_, round_up(step.scratch_bytes, Memory::alignment));
}

void Runner::bind_step(int number, int64_t items) {
  const Step& step = plan_.steps[number];
  BoundStep& bound = steps_[number];
  const auto is_unchanged = [&](const auto& read) { return (*sizes_)(read.first) == read.second; };
  if (bound.items == items && !bound.tasks.empty() && std::ranges::all_of(bound.sizes, is_unchanged)) return;
  if (items == 0 && bound.items == 0 && resize_task(number)) return;
  bound.reset(items);
  std::vector<Place> turn = items > 0 ? step.places : std::vector<Place>();
  for (Place& place : turn) {
    if (!place.axes.empty()) place.axes[0].size = items;
  }
  add_task(number, items > 0 ? turn : step.places);
}

bool Runner::resize_task(int number) {
  const Step& step = plan_.steps[number];
  BoundStep& bound = steps_[number];
  if (bound.tasks.empty() || bound.tasks[0] == nullptr) return false;
  // The step is unbound meanwhile, in case resizing throws.
  std::unique_ptr<Task> task = std::move(bound.tasks[0]);
  bound.reset(0);
  const SizeReader reader{*sizes_, bound.sizes};
  const auto resize = [&] { return task->resize({*plan_.kernels, &reader, pool_.threads()}, step.places); };
  if (has_no_elements(step.places[0], reader) ||
      !with_context([&] { return ErrorContext(step.kernel, step.label); }, resize)) {
    return false;
  }
  bound.scratch_bytes = task->scratch_bytes();
  bound.tasks.push_back(std::move(task));
  watch_.note(number, bound.sizes);
  return true;
}

void Runner::bind_bands(const DepthFirstRun& run) {
  for (int number = run.first_step; number < run.end_step(); ++number) {
    steps_[number].reset(0);
    steps_[number].depth_first_run = static_cast<int>(&run - depth_first_runs_.data());
    for (int64_t turn = 0; turn < run.turns(); ++turn)
      add_task(number, run.places_of(run.links[number - run.first_step], turn));
  }
}

void Runner::add_task(int number, std::span<const Place> places) {
  BoundStep& bound = steps_[number];
  const SizeReader reader{*sizes_, bound.sizes};
  const bool is_empty = has_no_elements(places[0], reader);
  const Step& step = plan_.steps[number];
  bound.flushes_subnormals = step.flushes_subnormals;
  const auto bind = [&] { return step.bind({*plan_.kernels, &reader, pool_.threads()}, places); };
  bound.tasks.push_back(is_empty ? nullptr : with_context([&] { return ErrorContext(step.kernel, step.label); }, bind));
  if (!is_empty) bound.scratch_bytes = std::max(bound.scratch_bytes, bound.tasks.back()->scratch_bytes());
  watch_.note(number, bound.sizes);
}

template <class Visit>
void Runner::for_each_task(const Arguments& arguments, const Visit& visit) {
  storages_.set_ports(arguments);
  // Another instance may have lost it, for lack of memory.
  if (scratch_->size() < scratch_bytes_ * pool_.threads()) scratch_->reserve(scratch_bytes_ * pool_.threads());
  Frame frame{storages_.addresses(), trials_.shares() ? &pool_ : nullptr, scratch_->data(), scratch_bytes_, false};
  const auto tell_journal = [&](int number, const std::byte* first, size_t bytes) {
    const Storage& storage = plan_.storages[number];
    if (storage.kind == Storage::Kind::output)
      arguments.journal->before_writing(storage.position, first - frame.storages[number], bytes);
  };
  const FunctionRef<void(int, const std::byte*, size_t)> before_update = tell_journal;
  if (arguments.journal != nullptr) frame.before_update = &before_update;
  const auto visit_task = [&](int number, int64_t turn) {
    frame.flushes_subnormals = steps_[number].flushes_subnormals;
    if (Task* task = steps_[number].tasks[turn].get()) visit(number, *task, frame);
  };
  const auto visit_steps = [&](const Steps& part) {
    for (int number = part.first; number < part.end;) {
      if (steps_[number].depth_first_run < 0) {
        visit_task(number++, 0);
        continue;
      }
      const DepthFirstRun& run = depth_first_runs_[steps_[number].depth_first_run];
      for (int64_t turn = 0; turn < run.turns(); ++turn) {
        if (turn > 0) storages_.slide(run, turn);
        for (number = run.first_step; number < run.end_step(); ++number) visit_task(number, turn);
      }
    }
  };
  for_each_part([&](const Steps& part, const MicroBatchRun* run) {
    if (run == nullptr) return visit_steps(part);
    for (int64_t turn = 1; turn <= run->turns; ++turn) {
      try {
        visit_steps(part);
      } catch (...) {
        storages_.advance(*run, 1 - turn);  // The next run starts at the first item.
        throw;
      }
      storages_.advance(*run, turn < run->turns ? 1 : 1 - run->turns);
    }
  });
}

void Runner::run(const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  const auto now = [is_timed = trials_.is_timed()] { return is_timed ? Clock::now() : Clock::time_point(); };
  const Clock::time_point start = now();
  for_each_task(arguments, [this](int, Task& task, const Frame& frame) {
    Interruptible::poll();
    storages_.are_apart() ? run_apart(task, frame) : task.run(frame);
  });
  if (pool_.threads() > 1) trials_.note(now() - start);
}

void Runner::run_apart(Task& task, Frame frame) const {
  frame.scratch_bytes = round_up(task.scratch_bytes(), Memory::alignment);
  const Memory scratch(frame.scratch_bytes * pool_.threads());
  frame.scratch = scratch.data();
  task.run(frame);
}

std::string Runner::describe() const {
  std::string text;
  for (size_t number = 0; number < steps_.size(); ++number) {
    const Step& step = plan_.steps[number];
    const BoundStep& bound = steps_[number];
    text += format("{} -> {}{}", step.kernel, step.places[0].type, (*sizes_)(step.places[0].shape()));
    if (const std::string choices = bound.tasks[0] ? bound.tasks[0]->describe() : ""; !choices.empty())
      text += " " + choices;
    if (bound.items > 0) text += format(", in micro-batches of {}", bound.items);
    if (bound.depth_first_run >= 0) text += format(", depth-first in {} bands", bound.tasks.size());
    text += step.label.empty() ? "\n" : format("  # {}\n", quote(step.label));
  }
  return text;
}

std::vector<StepProfile> Runner::profile(const Arguments& arguments) {
  std::vector<StepProfile> all(steps_.size());
  std::vector<const Task*> tasks(steps_.size());
  for_each_task(arguments, [&](int number, Task& task, const Frame& frame) {
    const auto start = std::chrono::steady_clock::now();
    task.run(frame);
    all[number].seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    all[number].operations += task.operations();
    tasks[number] = &task;
  });
  // Apart from the steps, since measuring the machine empties its caches.
  const Roofline roofline(plan_, *sizes_);
  std::vector<StepProfile> profiles;
  for (size_t number = 0; number < steps_.size(); ++number) {
    if (tasks[number] == nullptr) continue;
    const GemmKernel* kernel = tasks[number]->gemm_kernel();
    const Step& step = plan_.steps[number];
    StepProfile& profile = profiles.emplace_back(std::move(all[number]));
    profile.kernel = step.kernel;
    if (kernel != nullptr && kernel->is_matrix_unit()) profile.kernel.append(" on ").append(kernel->instructions);
    profile.label = step.label;
    profile.least_seconds = roofline.least_seconds(step, profile.operations, kernel) / pool_.threads();
  }
  return profiles;
}

}  // namespace weft::cpu
