#include "backends/gpu/backend.h"

#include <algorithm>
#include <atomic>

#include "backends/gpu/planner.h"
#include "backends/gpu/runner.h"
#include "base/error.h"
#include "ir/printer.h"
#include "plan/folding_limit.h"

namespace weft::gpu {
namespace {

void check_types(const Plan& plan, const Device& device) {
  if (device.traits().has_float64) return;
  const auto needs_float64 = [](const Formula& formula) {
    return std::ranges::count(formula.expression.instructions(), float64, &ir::Instruction::type) > 0;
  };
  for (const std::vector<Step>* steps : {&plan.setup, &plan.steps}) {
    for (const Step& step : *steps) {
      if (!needs_float64(step.epilogue) && std::ranges::none_of(step.terms, needs_float64)) continue;
      fail(ErrorKind::unsupported, "{} needs float64, which {} lacks; use float32, or another device",
           ir::describe_call(step.label.empty() ? "the graph" : "node", step.label), device.name());
    }
  }
}

// An ONNX model of narrow floats has two plans. The first stores its results as those, and so feeds the tensor cores.
// Should one overflow, that run and all later ones take the second, which keeps them as float32.
struct Plans {
  std::unique_ptr<LoadedPlan> first;
  std::unique_ptr<LoadedPlan> unrounded;
  std::atomic<bool> has_overflowed = false;
  HostTables tables;

  LoadedPlan& current() const { return has_overflowed ? *unrounded : *first; }
};

class GpuInstance final : public Instance {
 public:
  explicit GpuInstance(Plans& plans) : plans_(plans), runner_(std::make_unique<Runner>(plans.current())) {}

  void bind(const ir::Sizes& sizes) override {
    tables_ = plans_.tables.compute(sizes);
    runner_->bind(extents_ = Extents(sizes));
  }

  void run(const Arguments& given) override {
    const Arguments arguments = with_tables(given);
    if (runner_->run(arguments)) return;
    plans_.has_overflowed = true;
    auto unrounded = std::make_unique<Runner>(plans_.current());
    unrounded->bind(extents_);
    runner_ = std::move(unrounded);
    runner_->run(arguments);
  }

  bool works_in_place(size_t input, size_t output) const override {
    return plans_.first->works_in_place(input, output, extents_) &&
           (!plans_.unrounded || plans_.unrounded->works_in_place(input, output, extents_));
  }
  void undo() override { runner_->undo(); }

  std::vector<StepProfile> profile(const Arguments& arguments) override {
    run(arguments);
    std::vector<StepProfile> steps = runner_->profile();
    runner_->forget_overflow();  // Each step has run on what later ones left in the arena.
    run(arguments);
    return steps;
  }

  std::string describe() const override { return runner_->describe(); }
  size_t arena_bytes() const override { return runner_->arena_bytes(); }

 private:
  Arguments with_tables(Arguments arguments) {
    if (tables_.empty()) return arguments;
    inputs_.assign(arguments.inputs.begin(), arguments.inputs.end());
    for (const Constant& table : tables_) inputs_.push_back(table.bytes().data());
    buffers_.assign(arguments.input_buffers.begin(), arguments.input_buffers.end());
    buffers_.resize(inputs_.size());
    arguments.inputs = inputs_;
    arguments.input_buffers = buffers_;
    return arguments;
  }

  Plans& plans_;
  std::vector<Constant> tables_;
  std::vector<const void*> inputs_;
  std::vector<Buffer*> buffers_;
  std::unique_ptr<Runner> runner_;
  Extents extents_;
};

class GpuProgram final : public Program {
 public:
  GpuProgram(ir::Graph& graph, Precision precision, KernelCache& kernels, ConstantCache::Lease& constants) {
    plans_.tables = prepare(graph, kernels.device().traits(), precision);
    if (ir::Report* report = graph.report()) report->ir = print(graph);
    plan::check_folding(graph);
    const auto load = [&](Rounding rounding) {
      Plan plan = make_plan(graph, precision, rounding);
      check_types(plan, kernels.device());
      return std::make_unique<LoadedPlan>(std::move(plan), kernels, constants);
    };
    plans_.first = load(Rounding::as_declared);
    if (plans_.first->plan.may_overflow()) plans_.unrounded = load(Rounding::none);
  }

  std::unique_ptr<Instance> instantiate() const override { return std::make_unique<GpuInstance>(plans_); }

 private:
  mutable Plans plans_;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(Device& device, const Options& options)
      : kernels_(device, options.threads), precision_(options.precision) {}

  std::string device() const override { return kernels_.device().name(); }

  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    return std::make_unique<DeviceBuffer>(kernels_.device(), bytes);
  }

  std::unique_ptr<Buffer> borrow(void* device_pointer, size_t bytes) override {
    std::unique_ptr<Allocation> borrowed = kernels_.device().borrow(device_pointer, bytes);
    return borrowed ? std::make_unique<DeviceBuffer>(kernels_.device(), std::move(borrowed), bytes) : nullptr;
  }

  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& constants) override {
    return std::make_unique<GpuProgram>(*graph, precision_, kernels_, constants);
  }

 private:
  KernelCache kernels_;
  Precision precision_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Device& device, const Options& options) {
  return std::make_unique<GpuBackend>(device, options);
}

}  // namespace weft::gpu
