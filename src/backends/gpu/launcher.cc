#include "backends/gpu/launcher.h"

#include <algorithm>
#include <exception>
#include <functional>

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
  Launch launch{
      variant->kernel, {}, {}, groups, variant->schedule.threads, static_cast<size_t>(variant->schedule.shared_bytes)};
  for (const KernelSource::Pointer& pointer : variant->source.pointers) {
    Address& address = launch.pointers.emplace_back(storages[pointer.storage]);
    address.offset += extents(pointer.offset) * static_cast<int64_t>(element_size(pointer.type));
  }
  for (const ir::Dim number : variant->source.numbers) launch.numbers.push_back(extents(number));
  return launch;
}

size_t BoundStep::partials_bytes(const Extents& extents) const {
  const int splits = variant->schedule.splits;
  return splits > 1 ? splits * extents(step->partials_stride) * element_size(step->partials[0].type) : 0;
}

Launcher::Launcher(const Plan& plan, const std::vector<Step>& steps, KernelCache& kernels)
    : plan_(plan), kernels_(kernels), runs_once_(&steps == &plan.setup) {
  for (const Step& step : steps) {
    Entry& entry = entries_.emplace_back(Entry{step, step.dynamic_sizes()});
    for (const Place* place : step.places()) {
      if (place->storage != Place::positions) entry.sizes.push_back(plan.storages[place->storage].bytes);
    }
    std::erase_if(entry.sizes, std::mem_fn(&ir::Dim::is_static));
  }
}

void Launcher::bind(Entry& entry, const Extents& extents, std::vector<BoundStep>& bound, Uncompiled& uncompiled) {
  const Step& step = entry.step;
  Traits traits = kernels_.device().traits();
  traits.group_size = std::min(traits.group_size, entry.group_size);
  int64_t largest = 0;
  for (const Place* place : step.places()) {
    if (place->storage != Place::positions) largest = std::max(largest, extents(plan_.storages[place->storage].bytes));
  }
  const LaunchConfig config = choose_launch(step, extents, traits, largest, runs_once_);
  if (config.groups == 0) return;
  if (config.groups > max_groups) {
    fail(ErrorKind::unsupported, "{} needs {} groups of threads, but a launch has {} at most",
         ir::describe_call(step.name(), step.label), config.groups, max_groups);
  }

  const Schedule& schedule = config.schedule;
  if (schedule.threads > traits.group_size) {
    fail(ErrorKind::unsupported, "{} needs groups of {} threads, but on this device they can have {} at most",
         ir::describe_call(step.name(), step.label), schedule.threads, traits.group_size);
  }
  const auto found = std::ranges::find_if(entry.variants, [&](const Variant& variant) {
    return variant.schedule == schedule && variant.source.suits(extents);
  });
  Variant& variant =
      found != entry.variants.end()
          ? *found
          : entry.variants.emplace_back(Variant{schedule, write_kernel({plan_, step, schedule, extents, traits}), {}});
  if (variant.source.argument_bytes() > traits.argument_bytes) {
    fail(ErrorKind::unsupported, "{} needs {} bytes of arguments, but a kernel on this device has {} at most",
         ir::describe_call(step.name(), step.label), variant.source.argument_bytes(), traits.argument_bytes);
  }
  if (!variant.kernel) uncompiled.emplace_back(&entry, &variant);
  bound.push_back({&step, &variant, config.groups});
  if (schedule.splits == 1) return;
  std::unique_ptr<Entry>& join = entry.joins[schedule.splits];
  if (!join) join = std::make_unique<Entry>(Entry{joining_step(step, schedule.splits)});
  bind(*join, extents, bound, uncompiled);
}

bool Launcher::compile(const Uncompiled& uncompiled) {
  std::vector<std::string> sources;
  for (const auto& [entry, variant] : uncompiled) sources.push_back(variant->source.text);
  const std::vector<std::shared_ptr<const Kernel>> kernels = kernels_.get(sources);
  bool all_fit = true;
  for (size_t index = 0; index < kernels.size(); ++index) {
    const auto [entry, variant] = uncompiled[index];
    if (variant->schedule.threads <= kernels[index]->group_size) {
      variant->kernel = kernels[index];
    } else {
      entry->group_size = kernels[index]->group_size;
      all_fit = false;
    }
  }
  return all_fit;
}

void Launcher::bind(const Extents& extents, std::vector<Binding>& bindings) try {
  const std::scoped_lock lock(mutex_);
  std::vector<int64_t> sizes;
  for (;; bindings.clear()) {
    bindings.resize(entries_.size());
    Uncompiled uncompiled;
    for (size_t number = 0; number < entries_.size(); ++number) {
      sizes.clear();
      for (const ir::Dim size : entries_[number].sizes) sizes.push_back(extents(size));
      Binding& binding = bindings[number];
      if (binding.sizes == sizes) continue;
      binding = {sizes};
      bind(entries_[number], extents, binding.steps, uncompiled);
    }
    if (uncompiled.empty() || compile(uncompiled)) return;
  }
} catch (...) {
  bindings.clear();  // Some have no kernel.
  throw;
}

std::vector<BoundStep> Launcher::bind(const Extents& extents) {
  std::vector<Binding> bindings;
  bind(extents, bindings);
  std::vector<BoundStep> steps;
  for (const Binding& binding : bindings) steps.insert(steps.end(), binding.steps.begin(), binding.steps.end());
  return steps;
}

}  // namespace weft::gpu
