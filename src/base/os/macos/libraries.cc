#include "base/os/libraries.h"

#include "base/os/process.h"

namespace weft::os {

std::string name_here(const LibraryName& name) { return name.on_macos; }

std::vector<PackageFolders> python_package_folders() {
  const std::string packages = "lib/python*/site-packages";
  return {{variable("VIRTUAL_ENV"), packages},
          {variable("CONDA_PREFIX"), packages},
          {variable("HOME"), "Library/Python/3*/" + packages},
          {"/opt/homebrew", packages},
          {"/Library/Frameworks/Python.framework", "Versions/3*/" + packages}};
}

}  // namespace weft::os
