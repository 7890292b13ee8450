// The system's loader.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weft::os {

// What a library is called on each system. Empty where there is none.
struct LibraryName {
  std::string on_linux{};
  std::string on_windows{};
  std::string on_macos{};
};
std::string name_here(const LibraryName& name);

// A name without a folder is searched for, but never in the current one. If it gives null, `reason` says why.
void* open_library(const std::filesystem::path& path, std::string& reason);
void close_library(void* library);
// Null if there is none.
void* find_symbol(void* library, const char* name);
// The library or program that holds a function. Empty if none does.
std::filesystem::path file_holding(const void* address);

// Where Python keeps packages: the active environment's, the user's and then the system's.
struct PackageFolders {
  std::optional<std::string> root;  // Nothing if the variable that names it is not set.
  std::string pattern;              // Below it.
};
std::vector<PackageFolders> python_package_folders();

}  // namespace weft::os
