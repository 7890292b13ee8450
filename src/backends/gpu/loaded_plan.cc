#include "backends/gpu/loaded_plan.h"

#include <algorithm>

namespace weft::gpu {
namespace {

// Its allocation's id stands for how it was made, in the keys of what is made from it.
using Resident = std::shared_ptr<const Allocation>;

Resident make_resident(Device& device, size_t bytes) {
  return bytes > 0 ? device.allocate(bytes, Placement::device) : nullptr;
}

Address address_of(const Resident& resident) { return resident ? resident->address() : Address(); }

Resident upload(Device& device, const Constant& data) {
  Resident resident = make_resident(device, data.bytes().size());
  if (resident) device.write(resident->address(), data.bytes());
  device.finish();
  data.evict();
  return resident;
}

// Runs the set-up, and gives the address of each constant storage that the steps read. Data that only the set-up
// reads, such as weights before they are packed, does not stay.
std::vector<Address> place_constants(const Plan& plan, KernelCache& kernels, ConstantCache::Lease& cache) {
  Device& device = kernels.device();
  std::vector<Address> addresses(plan.storages.size());
  const auto key_of = [&](bool is_computed, const auto&... parts) {
    ir::Key key;
    key.add(reinterpret_cast<uintptr_t>(&device), is_computed, parts...);
    return key;
  };
  for (const Step& step : plan.steps) {
    for (const Place* place : step.places()) {
      if (place->storage == Place::positions || !plan.storages[place->storage].data) continue;
      const Constant& data = *plan.storages[place->storage].data;
      addresses[place->storage] =
          address_of(cache.get(key_of(false, data.id()).bytes(), [&] { return upload(device, data); }));
    }
  }

  Launcher launcher(plan, plan.setup, kernels);
  for (const BoundStep& bound : launcher.bind({})) {
    const KernelSource& source = bound.variant->source;
    ir::Key key = key_of(true, source.numbers, source.pointers.size());
    for (const KernelSource::Pointer& pointer : source.pointers) {
      const std::optional<Constant>& data = plan.storages[pointer.storage].data;
      key.add(data.has_value(), data ? data->id() : addresses[pointer.storage].id, pointer.offset);
    }
    const int result = bound.step->result.storage;
    addresses[result] = address_of(cache.get(key.bytes() + source.text, [&] {
      Resident made = make_resident(device, plan.storages[result].bytes.example());
      addresses[result] = address_of(made);
      std::vector<std::pair<int, Resident>> borrowed;
      for (const KernelSource::Pointer& pointer : source.pointers) {
        const std::optional<Constant>& data = plan.storages[pointer.storage].data;
        if (!data || addresses[pointer.storage].allocation != nullptr) continue;
        addresses[pointer.storage] = address_of(borrowed.emplace_back(pointer.storage, upload(device, *data)).second);
      }
      run_once(device, {bound.launch({}, addresses)});
      for (const auto& [storage, copy] : borrowed) addresses[storage] = {};
      return made;
    }));
  }
  return addresses;
}

// Whether it puts each element of that storage in the same position of its result, and pads nothing.
bool only_copies(const Step& step, int storage, const Extents& extents) {
  const Place* source = step.copied();
  const auto stride = [&](const plan::Axis& axis) { return extents(axis.stride); };
  const auto is_inside = [&](const Read& read) {
    if (!read.extent) return true;
    int64_t least = extents(read.place.offset);
    int64_t most = least;
    for (const plan::Axis& axis : read.place.axes)
      (stride(axis) > 0 ? most : least) += stride(axis) * (extents(axis.size) - 1);
    return least >= 0 && most < extents(*read.extent);
  };
  return source != nullptr && source->storage == storage && extents(source->offset) == extents(step.result.offset) &&
         std::ranges::equal(source->axes, step.result.axes, {}, stride, stride) &&
         std::ranges::all_of(step.epilogue.reads, is_inside);
}

}  // namespace

LoadedPlan::LoadedPlan(Plan loaded, KernelCache& kernels, ConstantCache::Lease& cache)
    : plan(std::move(loaded)),
      device(kernels.device()),
      constants(place_constants(plan, kernels, cache)),
      steps(plan, plan.steps, kernels),
      undoing(plan, plan.undoing, kernels),
      last_readers_(plan.storages.size(), -1),
      writers_(plan.storages.size()) {
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    writers_[step.result.storage].push_back(index);
    for (const Place* place : step.places()) {
      if (place->storage != Place::positions && (place != &step.result || step.kind == Step::Kind::scatter))
        last_readers_[place->storage] = index;
    }
  }
  for (int number = 0; number < std::ssize(plan.storages); ++number) {
    const Storage& storage = plan.storages[number];
    if (storage.kind == Storage::Kind::input) inputs_[storage.position] = number;
    if (storage.kind == Storage::Kind::output) outputs_[storage.position] = number;
  }
}

bool LoadedPlan::works_in_place(size_t input, size_t output, const Extents& extents) const {
  if (!inputs_.contains(input)) return false;
  const int from = inputs_.at(input);
  const int to = outputs_.at(output);
  return extents(plan.storages[from].bytes) == extents(plan.storages[to].bytes) &&
         std::ranges::all_of(writers_[to], [&](int index) {
           const Step& step = plan.steps[index];
           return step.replaced ? index > last_readers_[from] : only_copies(step, from, extents);
         });
}

}  // namespace weft::gpu
