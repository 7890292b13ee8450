#include "backends/gpu/launcher.h"

#include <algorithm>

#include "base/error.h"

namespace weft::gpu {
namespace {

constexpr int64_t max_groups = INT32_MAX;  // As in CUDA.

}  // namespace

Launch BoundStep::launch(const Extents& extents, std::span<const Address> storages) const {
  Launch launch{variant->kernel, {}, {}, groups, variant->schedule.threads};
  for (const KernelSource::Pointer& pointer : variant->source.pointers) {
    Address& address = launch.pointers.emplace_back(storages[pointer.storage]);
    address.offset += extents(pointer.offset) * static_cast<int64_t>(element_size(pointer.type));
  }
  for (const ir::Dim number : variant->source.numbers) launch.numbers.push_back(extents(number));
  return launch;
}

std::vector<BoundStep> Launcher::bind(const Extents& extents) {
  const std::scoped_lock lock(mutex_);
  std::vector<BoundStep> bound;
  std::vector<Variant*> uncompiled;
  std::vector<std::string> sources;
  for (size_t number = 0; number < steps_.size(); ++number) {
    const Step& step = steps_[number];
    int64_t largest = 0;
    for (const Place* place : step.places()) {
      if (place->storage != Place::positions) largest = std::max(largest, extents(storages_[place->storage].bytes));
    }
    const LaunchConfig config = choose_launch(step, extents, kernels_.device().traits(), largest, runs_once_);
    if (config.groups == 0) continue;
    if (config.groups > max_groups) {
      fail(ErrorKind::unsupported, "{} needs {} groups of threads, but a launch has {} at most",
           ir::describe_call(step.name(), step.label), config.groups, max_groups);
    }

    std::vector<std::unique_ptr<Variant>>& known = variants_[number];
    const auto found = std::ranges::find_if(known, [&](const std::unique_ptr<Variant>& variant) {
      return variant->schedule == config.schedule && variant->source.suits(extents);
    });
    Variant& variant = found != known.end() ? **found
                                            : *known.emplace_back(std::make_unique<Variant>(Variant{
                                                  config.schedule, write_kernel(step, config.schedule, extents), {}}));
    if (!variant.kernel) {
      if (const size_t most = kernels_.device().traits().argument_bytes; variant.source.argument_bytes() > most) {
        fail(ErrorKind::unsupported, "{} needs {} bytes of arguments, but a kernel on this device has {} at most",
             ir::describe_call(step.name(), step.label), variant.source.argument_bytes(), most);
      }
      uncompiled.push_back(&variant);
      sources.push_back(variant.source.text);
    }
    bound.push_back({&step, &variant, config.groups});
  }
  if (sources.empty()) return bound;
  const std::vector<std::shared_ptr<const Kernel>> kernels = kernels_.get(sources);
  for (size_t index = 0; index < kernels.size(); ++index) uncompiled[index]->kernel = kernels[index];
  return bound;
}

}  // namespace weft::gpu
