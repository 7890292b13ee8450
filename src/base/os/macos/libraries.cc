#include "base/os/libraries.h"

#include "base/os/files.h"
#include "base/os/process.h"
#include "base/vectors.h"

namespace weft::os {

std::string name_here(const LibraryName& name) { return name.on_macos; }

std::vector<std::filesystem::path> python_package_folders() {
  std::vector<std::filesystem::path> folders;
  const auto add = [&](const std::optional<std::string>& prefix, const std::string& below) {
    if (prefix) folders = joined(folders, matching_paths(*prefix, below + "lib/python*/site-packages"));
  };
  add(variable("VIRTUAL_ENV"), "");
  add(variable("CONDA_PREFIX"), "");
  add(variable("HOME"), "Library/Python/3*/");
  add("/opt/homebrew", "");
  add("/Library/Frameworks/Python.framework", "Versions/3*/");
  return folders;
}

}  // namespace weft::os
