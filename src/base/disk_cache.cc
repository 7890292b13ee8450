// An entry is a list of fields, each after its length: the parts of the key, a checksum of the value, and the value.
#include "base/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ostream>
#include <system_error>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/vectors.h"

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

fs::path cache_entry_path(const fs::path& folder, const CacheKey& key) {
  std::string digests;
  for (const std::string_view part : key) digests += digest(part);
  return folder / digest(digests);
}

void write_cache_entry(const fs::path& path, const CacheKey& key, std::string_view value) {
  const std::string checksum = digest(value);
  Replacement file(path, Replacement::Readers::owner);
  file.write([&](std::ostream& out) {
    for (const std::string_view field : joined(key, {checksum, value})) {
      const uint64_t length = field.size();
      out.write(reinterpret_cast<const char*>(&length), sizeof(length)) << field;
    }
  });
  file.commit();
}

CacheEntry::CacheEntry(const fs::path& path) : file_(path) {
  if (file_.others_could_write()) fail(ErrorKind::invalid_file, "{}: another user could have written it", path);
  std::string_view rest = file_.text();
  for (uint64_t length = 0; rest.size() >= sizeof(length); rest.remove_prefix(sizeof(length) + length)) {
    std::memcpy(&length, rest.data(), sizeof(length));
    if (length > rest.size() - sizeof(length)) break;
    key_.push_back(rest.substr(sizeof(length), length));
  }
  if (!rest.empty() || key_.size() < 2 || key_[key_.size() - 2] != digest(key_.back()))
    fail(ErrorKind::invalid_file, "{}: is damaged", path);
  value_ = key_.back();
  key_.resize(key_.size() - 2);
}

CacheEntry::CacheEntry(const fs::path& path, const CacheKey& key) : CacheEntry(path) {
  if (key_ != key) fail(ErrorKind::invalid_file, "{}: is damaged, or is another graph's", path);
}

}  // namespace weft
