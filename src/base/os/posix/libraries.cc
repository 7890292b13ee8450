#include "base/os/libraries.h"

#include <dlfcn.h>

#include "base/os/files.h"
#include "base/os/process.h"
#include "base/vectors.h"

namespace weft::os {

void* open_library(const std::filesystem::path& path, std::string& reason) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) reason = dlerror();
  return library;
}

void close_library(void* library) { dlclose(library); }

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::filesystem::path file_holding(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fname : "";
}

std::vector<std::filesystem::path> python_package_folders() {
  std::vector<std::filesystem::path> folders;
  const auto add = [&](const std::optional<std::string>& prefix, const std::string& below) {
    if (prefix) folders = joined(folders, matching_paths(*prefix, below + "lib/python3*/*-packages"));
  };
  add(variable("VIRTUAL_ENV"), "");
  add(variable("CONDA_PREFIX"), "");
  add(variable("HOME"), ".local/");
  add("/usr/local", "");
  add("/usr", "");
  return folders;
}

}  // namespace weft::os
