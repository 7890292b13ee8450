// Owners and access control lists.
#pragma once

#include "base/os/files.h"
#include "base/os/windows/win32.h"

namespace weft::os {

// Fills in who owns a file and who else may use it. Where the disk keeps no such thing, as with FAT, anyone may.
void describe_access(HANDLE file, FileStatus& status);

// Security descriptors. The first lets only this user and the system in; the second is null if there is no such file.
Local private_access();
Local access_to(const std::filesystem::path& path);

}  // namespace weft::os
