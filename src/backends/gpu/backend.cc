#include "backends/gpu/backend.h"

#include <algorithm>
#include <atomic>

#include "backends/gpu/plan.h"
#include "backends/gpu/runner.h"
#include "base/error.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "passes/canonical.h"
#include "passes/decompose.h"
#include "passes/maps.h"
#include "plan/folding_limit.h"

namespace weft::gpu {
namespace {

void prepare(ir::Graph& graph) {
  using namespace passes;
  ir::lower(graph, runs_whole);
  ir::rewrite(graph, std::array{widen_combinations, expand_argmax, canonicalize, inline_numbers, reduce_strength});
  merge_common_subexpressions(graph);
  ir::verify(graph);
  ir::rewrite(graph, std::array{fuse_maps});
}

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

struct Resident {
  std::unique_ptr<Allocation> memory;
  uint64_t id = 0;  // Stands for how it was made, in the keys of what is made from it.
};

Resident make_resident(Device& device, size_t bytes) {
  static std::atomic<uint64_t> count;
  return {bytes > 0 ? device.allocate(bytes) : nullptr, ++count};
}

Resident upload(Device& device, const Constant& data) {
  Resident resident = make_resident(device, data.bytes().size());
  if (resident.memory) device.write({resident.memory.get()}, data.bytes());
  device.finish();
  data.evict();
  return resident;
}

// Puts a plan's constants on the device, where all the traces of a model share them. Runs the set-up, and gives the
// address of each constant storage that the steps read. Data that only the set-up reads, such as weights before they
// are packed, does not stay.
std::vector<Address> place_constants(const Plan& plan, KernelCache& kernels, ConstantCache::Lease& cache) {
  Device& device = kernels.device();
  std::vector<Address> addresses(plan.storages.size());
  std::vector<uint64_t> ids(plan.storages.size());  // Of its Constant, or else of its Resident.
  for (size_t number = 0; number < ids.size(); ++number) {
    if (const std::optional<Constant>& data = plan.storages[number].data) ids[number] = data->id();
  }
  const auto key_of = [&](bool is_computed, const auto&... parts) {
    ir::Key key;
    key.add(reinterpret_cast<uintptr_t>(&device), is_computed, parts...);
    return key;
  };
  for (const Step& step : plan.steps) {
    for (const Place* place : step.places()) {
      if (place->storage == Place::positions || !plan.storages[place->storage].data) continue;
      const auto make = [&] { return upload(device, *plan.storages[place->storage].data); };
      addresses[place->storage] = {cache.get(key_of(false, ids[place->storage]).bytes(), make).memory.get()};
    }
  }

  Launcher launcher(plan.setup, plan.storages, kernels, true);
  for (const BoundStep& bound : launcher.bind({})) {
    const KernelSource& source = bound.variant->source;
    ir::Key key = key_of(true, source.numbers, source.pointers.size());
    for (const KernelSource::Pointer& pointer : source.pointers)
      key.add(plan.storages[pointer.storage].data.has_value(), ids[pointer.storage], pointer.offset);
    const int result = bound.step->result.storage;
    const Resident& resident = cache.get(key.bytes() + source.text, [&] {
      Resident made = make_resident(device, plan.storages[result].bytes.example());
      addresses[result] = {made.memory.get()};
      std::vector<std::pair<int, Resident>> borrowed;
      for (const KernelSource::Pointer& pointer : source.pointers) {
        const std::optional<Constant>& data = plan.storages[pointer.storage].data;
        if (!data || addresses[pointer.storage].allocation != nullptr) continue;
        addresses[pointer.storage] = {
            borrowed.emplace_back(pointer.storage, upload(device, *data)).second.memory.get()};
      }
      const std::unique_ptr<Recording> recording = device.record(std::array{bound.launch({}, addresses)});
      recording->replay();
      device.finish();
      for (const auto& [storage, copy] : borrowed) addresses[storage] = {};
      return made;
    });
    addresses[result] = {resident.memory.get()};
    ids[result] = resident.id;
  }
  return addresses;
}

class GpuProgram final : public Program {
 public:
  GpuProgram(Plan plan, KernelCache& kernels, ConstantCache::Lease& constants)
      : plan_(std::move(plan)),
        device_(kernels.device()),
        constants_(place_constants(plan_, kernels, constants)),
        launcher_(plan_.steps, plan_.storages, kernels, false) {}

  std::unique_ptr<Instance> instantiate() const override {
    return std::make_unique<Runner>(plan_, launcher_, device_, constants_);
  }

 private:
  Plan plan_;
  Device& device_;
  std::vector<Address> constants_;
  mutable Launcher launcher_;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(Device& device, int threads) : kernels_(device, threads) {}

  std::string device() const override { return kernels_.device().name(); }

  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    return std::make_unique<DeviceBuffer>(kernels_.device(), bytes);
  }

  std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& constants) override {
    prepare(*graph);
    if (ir::Report* report = graph->report()) report->ir = print(*graph);
    plan::check_folding(*graph);
    Plan plan = make_plan(*graph);
    check_types(plan, kernels_.device());
    return std::make_unique<GpuProgram>(std::move(plan), kernels_, constants);
  }

 private:
  KernelCache kernels_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Device& device, int threads) {
  return std::make_unique<GpuBackend>(device, threads);
}

}  // namespace weft::gpu
