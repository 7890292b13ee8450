#include "base/os/libraries.h"

#include <ranges>

#include "base/format.h"
#include "base/os/files.h"
#include "base/os/process.h"
#include "base/os/system.h"
#include "base/os/windows/win32.h"

namespace weft::os {
namespace {

namespace fs = std::filesystem;

// What it needs is looked for beside it, beside the program and in the system's folder.
HMODULE load_file(const fs::path& path) {
  return LoadLibraryExW(openable(fs::absolute(path).make_preferred()).c_str(), nullptr,
                        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
}

// The usual search would try the current folder before PATH, and so run whatever lies beside a stranger's model.
HMODULE load_by_name(const fs::path& name) {
  if (HMODULE library = LoadLibraryExW(name.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)) return library;
  const DWORD error = GetLastError();
  const std::string folders = variable("PATH").value_or("");
  for (const auto folder : std::views::split(folders, ';')) {
    const fs::path path = path_of({folder.begin(), folder.end()}) / name;
    if (path.is_absolute() && status_of(path)) return load_file(path);
  }
  SetLastError(error);
  return nullptr;
}

}  // namespace

std::string name_here(const LibraryName& name) { return name.on_windows; }

void* open_library(const fs::path& path, std::string& reason) {
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // Or a damaged file brings up a dialogue box.
  HMODULE library = path.has_parent_path() ? load_file(path) : load_by_name(path);
  if (library == nullptr) reason = format("{}: {}", path, last_error().cause);
  SetThreadErrorMode(mode, nullptr);
  return library;
}

void close_library(void* library) { FreeLibrary(static_cast<HMODULE>(library)); }

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

fs::path file_holding(const void* address) {
  constexpr DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE library = nullptr;
  if (!GetModuleHandleExW(flags, static_cast<const wchar_t*>(address), &library)) return {};
  return text_from([&](wchar_t* text, DWORD size) { return GetModuleFileNameW(library, text, size); });
}

std::vector<PackageFolders> python_package_folders() {
  return {{variable("VIRTUAL_ENV"), "Lib/site-packages"},
          {variable("CONDA_PREFIX"), "Lib/site-packages"},
          {variable("APPDATA"), "Python/Python3*/site-packages"},
          {variable("LOCALAPPDATA"), "Programs/Python/Python3*/Lib/site-packages"},
          {variable("ProgramFiles"), "Python3*/Lib/site-packages"}};
}

}  // namespace weft::os
