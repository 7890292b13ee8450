// An entry is a list of fields, each after its length: the parts of the key, a checksum of the value, and the value.
#include "base/disk_cache.h"

#include <cstring>
#include <ostream>
#include <system_error>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/os/process.h"
#include "base/os/system.h"
#include "base/paths.h"
#include "base/vectors.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

using Owner = os::FileStatus::Owner;

fs::path cache_root() {
  if (const std::optional<std::string> chosen = os::variable("WEFT_CACHE_DIR")) return path_of(*chosen);
  if (const std::optional<fs::path> usual = os::cache_folder()) return *usual / "weft";
  fail(ErrorKind::io, "there is no home");
}

[[noreturn]] void refuse_folder(const fs::path& folder) {
  fail(ErrorKind::io, "{}: {}", folder, os::last_error().cause);
}

void make_folder(const fs::path& folder) {
  if (!os::make_private_folder(folder)) refuse_folder(folder);
}

// The root is the user's choice, and may be as open as /tmp, where nobody can replace another's folder.
fs::path make_root() {
  std::error_code error;
  const fs::path root = fs::absolute(cache_root(), error);
  fs::path folder = root.root_path();
  for (const fs::path& part : root.relative_path()) {
    if (part.empty()) continue;  // After a final slash.
    folder /= part;
    if (!os::status_of(folder)) make_folder(folder);
  }
  const std::optional<os::FileStatus> status = os::status_of(folder);
  if (!status) refuse_folder(folder);
  if (status->anyone_can_replace_entries || status->owner == Owner::another_user)
    fail(ErrorKind::io, "{}: other users can replace what it holds", folder);
  return folder;
}

// Of the entry itself, even if it is a link. Nothing if another process has just removed it.
std::optional<os::FileStatus> status_of_own(const fs::path& entry) {
  const std::optional<os::FileStatus> status = os::status_of(entry, os::Links::not_followed);
  if (status && status->owner != Owner::this_user) fail(ErrorKind::io, "{}: it belongs to another user", entry);
  return status;
}

}  // namespace

fs::path private_cache_folder(const fs::path& name) {
  fs::path folder = make_root();
  for (const fs::path& part : name) {
    folder /= part;
    make_folder(folder);
    const std::optional<os::FileStatus> status = status_of_own(folder);
    if (!status || status->kind != os::FileStatus::Kind::folder) fail(ErrorKind::io, "{}: Not a directory", folder);
    if (status->others_can_write) {
      std::error_code error;
      for (const fs::path& entry : fs::directory_iterator(os::openable(folder), error)) status_of_own(entry);
    }
    if (status->others_have_access && !os::close_to_others(folder)) refuse_folder(folder);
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
  Replacement file(path, os::Readers::owner);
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
