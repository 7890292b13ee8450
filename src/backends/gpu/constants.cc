#include "backends/gpu/constants.h"

#include <atomic>

#include "backends/gpu/launcher.h"
#include "base/format.h"

namespace weft::gpu {
namespace {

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

}  // namespace

std::vector<Address> place_constants(const Plan& plan, KernelCache& kernels, ConstantCache::Lease& cache) {
  Device& device = kernels.device();
  const std::string prefix = format("device {} ", reinterpret_cast<uintptr_t>(&device));
  std::vector<Address> addresses(plan.storages.size());
  std::vector<std::string> names(plan.storages.size());
  for (size_t number = 0; number < names.size(); ++number) {
    if (const std::optional<Constant>& data = plan.storages[number].data) names[number] = format("#{}", data->id());
  }
  for (const Step& step : plan.steps) {
    for (const Place* place : step.places()) {
      if (place->storage == Place::positions || !plan.storages[place->storage].data) continue;
      const auto make = [&] { return upload(device, *plan.storages[place->storage].data); };
      addresses[place->storage] = {cache.get(prefix + names[place->storage], make).memory.get()};
    }
  }

  Launcher launcher(plan.setup, plan.storages, kernels, true);
  for (const BoundStep& bound : launcher.bind({})) {
    const KernelSource& source = bound.variant->source;
    std::string key = format("{}{}{}", prefix, source.numbers, source.text);
    for (const KernelSource::Pointer& pointer : source.pointers)
      key += format("{}+{};", names[pointer.storage], pointer.offset);
    const int result = bound.step->result.storage;
    const Resident& resident = cache.get(key, [&] {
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
    names[result] = format("@{}", resident.id);
  }
  return addresses;
}

}  // namespace weft::gpu
