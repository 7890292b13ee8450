#include "base/os/libraries.h"

#include "base/os/process.h"

namespace weft::os {

std::string name_here(const LibraryName& name) { return name.on_linux; }

std::vector<PackageFolders> python_package_folders() {
  const std::string packages = "lib/python3*/*-packages";
  return {{variable("VIRTUAL_ENV"), packages},
          {variable("CONDA_PREFIX"), packages},
          {variable("HOME"), ".local/" + packages},
          {"/usr/local", packages},
          {"/usr", packages}};
}

}  // namespace weft::os
