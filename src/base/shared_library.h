// Vendors' libraries, opened at run time so that none is needed to build or to start.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/libraries.h"

namespace weft {

class SharedLibrary;

// Where to look for a library, in this order.
struct LibrarySearch {
  std::string_view title;                      // For messages.
  std::vector<const char*> variables;          // Of the environment. If one holds a path, nothing else is tried.
  std::vector<os::LibraryName> names;          // For the system's loader.
  std::vector<os::LibraryName> in_packages{};  // Patterns below a folder of Python packages.
  std::string_view advice{};                   // How to get it.
  std::string path{};                          // The caller's choice. If there is one, nothing else is tried.
  const char* mark_of_replacement = nullptr;   // A symbol of a stand-in that weft itself makes, which is passed over.
  // Why one that opens will not do, or empty. The search then goes on: Windows has an old ONNX Runtime of its own.
  std::string (*objection)(const SharedLibrary&) = nullptr;
};

// It stays loaded until the process ends, since such libraries start threads that outlive their callers.
class SharedLibrary {
 public:
  // Throws, with the loader's reason and the advice, if it cannot be opened.
  explicit SharedLibrary(const LibrarySearch& search);

  const std::string& path() const { return path_; }
  bool has(const char* symbol) const;
  // Where the file that has this symbol lies, even if the loader was given only a name.
  std::filesystem::path folder_of(const char* symbol) const;

  // Throws if there is no such symbol.
  template <class Function>
  void find(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
  }

 private:
  void* address_of(const char* symbol) const;

  void* handle_ = nullptr;
  std::string path_;
};

// Gives a variable of the environment a value unless it has one, for a library that reads it as it starts. Returns the
// value that it then has.
std::string set_default_variable(const char* name, const char* value);

// The files that match a pattern below the folders where Python keeps packages, the likeliest first: beside
// weft's own package, those of the active environment, the user's and the system's.
std::vector<std::filesystem::path> find_in_python_packages(const std::string& pattern);

}  // namespace weft
