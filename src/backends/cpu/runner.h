// Binding a Plan to sizes, and running it.
#pragma once

#include "backends/backend.h"
#include "backends/cpu/plan.h"
#include "base/memory.h"

namespace weft::cpu {

class Runner final : public Instance {
 public:
  Runner(const Plan& plan, ThreadPool& pool)
      : plan_(plan), pool_(pool), bases_(plan.storages.size()), steps_(plan.steps.size()) {}

  // Only the steps whose sizes have changed are bound again: for a language model's next token, few are.
  void bind(const ir::Sizes& sizes) override;
  void run(const Arguments& arguments) override;
  std::vector<StepProfile> profile(const Arguments& arguments) override;
  size_t arena_bytes() const { return arena_.size(); }

 private:
  struct BoundStep {
    std::unique_ptr<Task> task{};  // Null if the result is empty.
    SizesRead sizes{};
  };

  void bind_step(const Step& step, BoundStep& bound, const ir::Sizes& sizes) const;
  void place_storages(const ir::Sizes& sizes);
  Frame frame_for(const Arguments& arguments);

  const Plan& plan_;
  ThreadPool& pool_;
  const ir::Sizes* sizes_ = nullptr;
  std::vector<std::byte*> bases_;  // Of each storage.
  std::vector<int> ports_;         // The storages that are inputs or outputs.
  std::vector<BoundStep> steps_;
  Memory arena_;
  Memory scratch_;
  size_t scratch_bytes_ = 0;  // For each thread.
};

}  // namespace weft::cpu
