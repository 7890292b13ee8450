// Binding a Plan to sizes, and running it.
#pragma once

#include "backends/backend.h"
#include "backends/cpu/run/in_place.h"
#include "backends/cpu/run/sharing_trials.h"
#include "backends/cpu/run/size_watch.h"
#include "backends/cpu/run/storages.h"
#include "base/memory.h"

namespace weft::cpu {

class Runner final : public Instance {
 public:
  Runner(const Plan& plan, Workers& pool)
      : plan_(plan),
        pool_(pool),
        storages_(plan, pool.threads()),
        in_place_(plan),
        steps_(plan.steps.size()),
        watch_(plan.steps.size()) {}

  void share_scratch(Memory& scratch) override { scratch_ = &scratch; }
  // Only the steps whose sizes have changed are bound again: for a language model's next token, few are.
  void bind(const ir::Sizes& sizes) override;
  void run(const Arguments& arguments) override;
  bool works_in_place(size_t input, size_t output) const override { return in_place_.allows(input, output, *sizes_); }
  std::vector<StepProfile> profile(const Arguments& arguments) override;
  std::string describe() const override;
  size_t arena_bytes() const override { return storages_.arena_bytes(); }

 private:
  struct BoundStep {
    std::vector<std::unique_ptr<Task>> tasks{};  // One, or one for each band. Null where the result is empty.
    SizesRead sizes{};
    size_t scratch_bytes = 0;
    int64_t items = 0;  // Of a turn, if the step is in a MicroBatchRun.
    int depth_first_run = -1;
    bool flushes_subnormals = false;  // The step's, which is in another cache line.

    void reset(int64_t new_items) {
      tasks.clear();
      sizes.clear();
      scratch_bytes = 0;
      items = new_items;
    }
  };

  bool bind_changed();
  void bind_all();
  void bind_step(int number, int64_t items);
  bool resize_task(int number);
  void bind_bands(const DepthFirstRun& run);
  void add_task(int number, std::span<const Place> places);
  // With no more scratch than the task asks for.
  void run_apart(Task& task, Frame frame) const;
  // Calls visit(steps, run) for each MicroBatchRun, and with no run for what lies between.
  template <class Visit>
  void for_each_part(const Visit& visit) const;
  // Calls visit(number, task, frame) in the order in which tasks are to run.
  template <class Visit>
  void for_each_task(const Arguments& arguments, const Visit& visit);

  const Plan& plan_;
  Workers& pool_;
  const ir::Sizes* sizes_ = nullptr;
  Storages storages_;
  InPlaceOutputs in_place_;
  std::vector<BoundStep> steps_;
  SizeWatch watch_;
  SharingTrials trials_;
  bool is_bound_whole_ = false;  // The last binding succeeded, and cut no step.
  std::vector<MicroBatchRun> micro_batches_;
  std::vector<DepthFirstRun> depth_first_runs_;
  Memory own_scratch_;
  Memory* scratch_ = &own_scratch_;
  size_t scratch_bytes_ = 0;  // For each thread.
};

}  // namespace weft::cpu
