#include "base/os/libraries.h"

#include "base/os/files.h"
#include "base/os/process.h"
#include "base/vectors.h"

namespace weft::os {

std::string name_here(const LibraryName& name) { return name.on_linux; }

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
