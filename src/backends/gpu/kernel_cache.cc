#include "backends/gpu/kernel_cache.h"

#include <exception>

#include "base/disk_cache.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

std::filesystem::path folder_of_kernels() try { return private_cache_folder("kernels"); } catch (const Error&) {
  return {};
}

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

}  // namespace weft::gpu
