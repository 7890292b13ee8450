#include "base/shared_library.h"

#include <utility>

#include "base/error.h"
#include "base/os/files.h"
#include "base/os/process.h"
#include "base/paths.h"
#include "base/vectors.h"

namespace weft {

std::string set_default_variable(const char* name, const char* value) {
  if (const std::optional<std::string> given = os::variable(name)) return *given;
  os::set_variable(name, value);
  return value;
}

std::vector<std::filesystem::path> find_in_python_packages(const std::string& pattern) {
  if (pattern.empty()) return {};
  std::vector<std::filesystem::path> folders;
  const std::filesystem::path own =
      os::file_holding(reinterpret_cast<const void*>(&set_default_variable)).parent_path().parent_path();
  if (own.is_absolute() && utf8_of(own).ends_with("-packages")) folders.push_back(own);
  for (const auto& [root, below] : os::python_package_folders()) {
    if (root) folders = joined(folders, os::matching_paths(path_of(*root), below));
  }
  std::vector<std::filesystem::path> paths;
  for (const std::filesystem::path& folder : folders) paths = joined(paths, os::matching_paths(folder, pattern));
  return paths;
}

SharedLibrary::SharedLibrary(const LibrarySearch& search) {
  std::string reason;
  bool is_replacement = false;
  const auto opens = [&](const std::string& path) {
    path_ = path;
    handle_ = os::open_library(path_of(path), reason);
    is_replacement = handle_ != nullptr && search.mark_of_replacement != nullptr && has(search.mark_of_replacement);
    if (is_replacement) {
      os::close_library(std::exchange(handle_, nullptr));
      reason = format("{} is weft's own replacement for it", path);
    }
    if (handle_ == nullptr) return false;
    reason = search.objection != nullptr ? search.objection(*this) : "";
    return reason.empty();
  };
  if (!search.path.empty()) {
    if (opens(search.path)) return;
    fail(ErrorKind::unsupported, "{} cannot be loaded: {}", search.title, reason);
  }
  for (const char* variable : search.variables) {
    const std::optional<std::string> path = os::variable(variable);
    if (!path) continue;
    if (opens(*path)) return;
    if (is_replacement) continue;  // The variable is meant for another binding.
    fail(ErrorKind::unsupported, "{} cannot be loaded from {}: {}", search.title, variable, reason);
  }
  reason = "there is none for this system";
  for (const os::LibraryName& name : search.names) {
    if (const std::string here = name_here(name); !here.empty() && opens(here)) return;
  }
  for (const os::LibraryName& pattern : search.in_packages) {
    for (const std::filesystem::path& path : find_in_python_packages(name_here(pattern))) {
      if (opens(utf8_of(path))) return;
    }
  }
  fail(ErrorKind::unsupported, "{} cannot be loaded ({}); {}, or set {} to its path", search.title, reason,
       search.advice, search.variables.front());
}

bool SharedLibrary::has(const char* symbol) const { return os::find_symbol(handle_, symbol) != nullptr; }

std::filesystem::path SharedLibrary::folder_of(const char* symbol) const {
  const std::filesystem::path file = os::file_holding(address_of(symbol));
  ensure(!file.empty(), "a library's symbol lies in a file");
  return std::filesystem::absolute(file).parent_path();
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = os::find_symbol(handle_, symbol);
  if (address == nullptr)
    fail(ErrorKind::unsupported, "{} has no {}: it is too old, or another library", path_, symbol);
  return address;
}

}  // namespace weft
