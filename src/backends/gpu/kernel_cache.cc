// An entry is a checksum of the rest, the compiler's identity, the source and the binary, with zeros between them.
#include "backends/gpu/kernel_cache.h"

#include <exception>
#include <ostream>

#include "base/cache_folder.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/replacement.h"

namespace weft::gpu {
namespace {

std::string_view take_field(std::string_view& rest) {
  const std::string_view field = rest.substr(0, rest.find('\0'));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

std::filesystem::path folder_of_kernels() try { return private_cache_folder("kernels"); } catch (const Error&) {
  return {};
}

void store(const std::filesystem::path& path, const std::string& entry) {
  try {
    Replacement file(path, Replacement::Readers::owner);
    file.write([&](std::ostream& out) { out << digest(entry) << '\0' << entry; });
    file.commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the kernel will be compiled again next time.
  }
}

}  // namespace

std::optional<StoredKernel> read_stored_kernel(const std::filesystem::path& path) try {
  const FileSnapshot file(path);
  if (file.others_could_write()) return std::nullopt;
  std::string_view rest = file.text();
  const std::string_view checksum = take_field(rest);
  if (checksum != digest(rest)) return std::nullopt;
  return StoredKernel{std::string(take_field(rest)), std::string(take_field(rest)), std::string(rest)};
} catch (const Error&) {
  return std::nullopt;
}

std::unique_ptr<Kernel> KernelCache::load_or_compile(const std::string& source,
                                                     const std::filesystem::path& folder) const {
  const std::string key = device_.compiler_identity() + '\0' + source + '\0';
  const std::filesystem::path path = folder / (digest(key) + ".kernel");
  const std::optional<StoredKernel> stored = folder.empty() ? std::nullopt : read_stored_kernel(path);
  if (stored && stored->compiler == device_.compiler_identity() && stored->source == source) {
    try {
      return device_.load(stored->binary);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a driver may change and still report the same version.
    }
  }
  const std::string binary = device_.compile(source);
  if (!folder.empty()) store(path, key + binary);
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
