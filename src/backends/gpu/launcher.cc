#include "backends/gpu/launcher.h"

#include <algorithm>
#include <exception>

#include "base/disk_cache.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

std::filesystem::path folder_of_kernels() try { return private_cache_folder("kernels"); } catch (const Error&) {
  return {};
}

constexpr int64_t max_groups = INT32_MAX;  // As in CUDA.

}  // namespace

std::unique_ptr<Kernel> KernelCache::load_or_compile(const std::string& source,
                                                     const std::filesystem::path& folder) const {
  if (folder.empty()) return device_.load(device_.compile(source));
  const CacheKey key{device_.compiler_identity(), source};
  const std::filesystem::path path = cache_entry_path(folder, key);
  try {
    // The copy is aligned and ends with a zero, as a driver expects.
    return device_.load(std::string(CacheEntry(path, key).value()));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is missing or damaged, or a changed driver refuses it.
  }
  const std::string binary = device_.compile(source);
  try {
    write_cache_entry(path, key, binary);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the kernel will be compiled again next time.
  }
  return device_.load(binary);
}

std::vector<std::shared_ptr<const Kernel>> KernelCache::get(std::span<const std::string> sources) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
  std::unordered_map<std::string_view, std::shared_ptr<const Kernel>> wanted;
  std::vector<const std::string*> missing;
  for (const std::string& source : sources) {
    const auto [entry, is_new] = wanted.try_emplace(source, loaded_[source].lock());
    if (is_new && !entry->second) missing.push_back(&source);
  }

  const std::filesystem::path folder = missing.empty() ? "" : folder_of_kernels();
  std::vector<std::exception_ptr> failures(missing.size());
  pool_.for_each(std::ssize(missing), [&](int64_t index, int) {
    try {
      wanted.at(*missing[index]) = load_or_compile(*missing[index], folder);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }

  std::vector<std::shared_ptr<const Kernel>> kernels;
  for (const std::string& source : sources) loaded_[source] = kernels.emplace_back(wanted.at(source));
  return kernels;
}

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
