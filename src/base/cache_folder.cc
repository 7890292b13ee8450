#include "base/cache_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

fs::path cache_root() {
  for (const auto& [variable, below] :
       {std::pair{"WEFT_CACHE_DIR", ""}, std::pair{"XDG_CACHE_HOME", "weft"}, std::pair{"HOME", ".cache/weft"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != 0) return fs::path(folder) / below;
  }
  fail(ErrorKind::io, "there is no home");
}

[[noreturn]] void refuse_folder(const fs::path& folder, int code) {
  fail(ErrorKind::io, "{}: {}", folder, std::generic_category().message(code));
}

void make_folder(const fs::path& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) refuse_folder(folder, errno);
}

// The root is the user's choice, and may be as open as /tmp, where nobody can replace another's folder.
fs::path make_root() {
  std::error_code error;
  const fs::path root = fs::absolute(cache_root(), error);
  fs::path folder;
  for (const fs::path& part : root) {
    if (part.empty()) continue;  // After a final slash.
    folder /= part;
    if (!exists(folder, error)) make_folder(folder);
  }
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) refuse_folder(folder, errno);
  const bool is_open_to_all = (status.st_mode & S_IWOTH) != 0 && (status.st_mode & S_ISVTX) == 0;
  if (is_open_to_all || (status.st_uid != geteuid() && status.st_uid != 0)) {
    fail(ErrorKind::io, "{}: other users can replace what it holds", folder);
  }
  return folder;
}

// Of the entry itself, even if it is a link.
mode_t mode_of_own(const fs::path& entry) {
  struct stat status{};
  if (lstat(entry.c_str(), &status) != 0) return 0;  // Another process has just removed it.
  if (status.st_uid != geteuid()) fail(ErrorKind::io, "{}: it belongs to another user", entry);
  return status.st_mode;
}

}  // namespace

fs::path private_cache_folder(const fs::path& name) {
  fs::path folder = make_root();
  for (const fs::path& part : name) {
    folder /= part;
    make_folder(folder);
    const mode_t mode = mode_of_own(folder);
    if (!S_ISDIR(mode)) refuse_folder(folder, ENOTDIR);
    if ((mode & (S_IWGRP | S_IWOTH)) != 0) {
      std::error_code error;
      for (const fs::path& entry : fs::directory_iterator(folder, error)) mode_of_own(entry);
    }
    if ((mode & (S_IRWXG | S_IRWXO)) != 0 && chmod(folder.c_str(), S_IRWXU) != 0) refuse_folder(folder, errno);
  }
  return folder;
}

}  // namespace weft
