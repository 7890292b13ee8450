#include "base/shared_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace weft {
namespace {

std::string without_wildcards(const std::string& path) {
  std::string escaped;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::vector<std::string> package_folder_patterns() {
  constexpr std::string_view below_prefix = "/lib/python3*/*-packages";
  std::vector<std::string> patterns;
  const auto add_from = [&](const char* variable, std::string_view below) {
    const char* prefix = std::getenv(variable);
    if (prefix != nullptr && *prefix != 0)
      patterns.push_back(format("{}{}{}", without_wildcards(prefix), below, below_prefix));
  };
  if (Dl_info own{}; dladdr(reinterpret_cast<void*>(&without_wildcards), &own) != 0) {
    const std::filesystem::path folder = std::filesystem::path(own.dli_fname).parent_path().parent_path();
    if (folder.is_absolute() && folder.string().ends_with("-packages")) patterns.push_back(without_wildcards(folder));
  }
  add_from("VIRTUAL_ENV", "");
  add_from("CONDA_PREFIX", "");
  add_from("HOME", "/.local");
  for (const char* prefix : {"/usr/local", "/usr"}) patterns.push_back(format("{}{}", prefix, below_prefix));
  return patterns;
}

}  // namespace

std::string set_default_variable(const char* name, const char* value) {
  if (const char* given = std::getenv(name); given != nullptr && *given != 0) return given;
  setenv(name, value, 1);
  return value;
}

std::vector<std::filesystem::path> find_in_python_packages(const std::string& pattern) {
  std::vector<std::filesystem::path> paths;
  for (const std::string& folder : package_folder_patterns()) {
    glob_t found{};
    if (glob(format("{}/{}", folder, pattern).c_str(), 0, nullptr, &found) == 0) {
      paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    }
    globfree(&found);
  }
  return paths;
}

SharedLibrary::SharedLibrary(const LibrarySearch& search) {
  std::string reason;
  bool is_replacement = false;
  const auto opens = [&](const std::string& path) {
    path_ = path;
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) reason = dlerror();
    is_replacement = handle_ != nullptr && search.mark_of_replacement != nullptr && has(search.mark_of_replacement);
    if (is_replacement) {
      dlclose(std::exchange(handle_, nullptr));
      reason = format("{} is weft's own replacement for it", path);
    }
    return handle_ != nullptr;
  };
  if (!search.path.empty()) {
    if (opens(search.path)) return;
    fail(ErrorKind::unsupported, "{} cannot be loaded: {}", search.title, reason);
  }
  for (const char* variable : search.variables) {
    const char* path = std::getenv(variable);
    if (path == nullptr || *path == 0) continue;
    if (opens(path)) return;
    if (is_replacement) continue;  // The variable is meant for another binding.
    fail(ErrorKind::unsupported, "{} cannot be loaded from {}: {}", search.title, variable, reason);
  }
  for (const std::string& name : search.names) {
    if (opens(name)) return;
  }
  for (const std::string& pattern : search.in_packages) {
    for (const std::filesystem::path& path : find_in_python_packages(pattern)) {
      if (opens(path)) return;
    }
  }
  fail(ErrorKind::unsupported, "{} cannot be loaded ({}); {}, or set {} to its path", search.title, reason,
       search.advice, search.variables.front());
}

bool SharedLibrary::has(const char* symbol) const { return dlsym(handle_, symbol) != nullptr; }

std::filesystem::path SharedLibrary::folder_of(const char* symbol) const {
  Dl_info found{};
  ensure(dladdr(address_of(symbol), &found) != 0, "a library's symbol lies in a file");
  return std::filesystem::absolute(found.dli_fname).parent_path();
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr)
    fail(ErrorKind::unsupported, "{} has no {}: it is too old, or another library", path_, symbol);
  return address;
}

}  // namespace weft
