#include "base/replacement.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/error.h"
#include "base/file.h"

namespace weft {
namespace {

bool have_same_bytes(const std::filesystem::path& first, const std::filesystem::path& second) {
  std::ifstream one(first, std::ios::binary);
  std::ifstream other(second, std::ios::binary);
  const auto next = [](std::ifstream& file) {
    std::string chunk(1 << 16, '\0');
    chunk.resize(file.read(chunk.data(), std::ssize(chunk)).gcount());
    return chunk;
  };
  while (one && other) {
    if (next(one) != next(other)) return false;
  }
  return one.eof() && other.eof();
}

}  // namespace

Replacement::Replacement(std::filesystem::path path, Readers readers) : path_(std::move(path)), readers_(readers) {
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail_to_write();  // As for links that form a ring.
  if (exists && !S_ISREG(status.st_mode)) fail(ErrorKind::io, "{}: cannot write: not a file", path_);
  // A rename asks only for the folder's permission, and root needs none.
  if (exists && (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0) {
    fail(ErrorKind::io, "{}: cannot write: the file is write-protected", path_);
  }
  if (exists && faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) fail_to_write();
  target_ = link_chain(path_).back();

  // A writer that was killed leaves its draft, and in a container the next may well have the same process id.
  static std::atomic<int> count;
  while (draft_file_ < 0) {
    draft_ = target_.parent_path() / format(".weft-{}-{}.part", getpid(), count++);
    const mode_t mode = exists || readers == Readers::owner ? 0600 : 0666;  // The old file may be private.
    draft_file_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (draft_file_ < 0 && errno != EEXIST) fail_to_write();
  }
  old_file_ = open(target_.c_str(), O_RDONLY | O_CLOEXEC);
}

Replacement::~Replacement() {
  if (!draft_.empty()) unlink(draft_.c_str());
  close(draft_file_);
  if (old_file_ >= 0) close(old_file_);
}

void Replacement::write(FunctionRef<void(std::ostream&)> fill) {
  write_by_path([&](const std::filesystem::path& draft) {
    std::ofstream out(draft, std::ios::binary);
    fill(out);
    out.close();
    if (!out) fail_to_write();
  });
}

void Replacement::write_by_path(FunctionRef<void(const std::filesystem::path&)> fill) {
  fill(draft_);
  if (fsync(draft_file_) != 0) fail_to_write();
}

bool Replacement::changes_a_file() const {
  return access(target_.c_str(), F_OK) == 0 && !have_same_bytes(target_, draft_);
}

void Replacement::commit() {
  if (struct stat status{}; readers_ == Readers::as_before && stat(target_.c_str(), &status) == 0) {
    // Only root can keep another's ownership. What the old group could do must not pass to a new one.
    const bool keeps_group =
        fchown(draft_file_, status.st_uid, status.st_gid) == 0 || fchown(draft_file_, geteuid(), status.st_gid) == 0;
    const mode_t as_others = (status.st_mode & ~mode_t{S_IRWXG}) | ((status.st_mode & S_IRWXO) << 3U);
    fchmod(draft_file_, keeps_group ? status.st_mode : status.st_mode & as_others);
  }
  if (rename(draft_.c_str(), target_.c_str()) != 0) fail_to_write();
  draft_.clear();
}

void Replacement::fail_to_write() const {
  fail(ErrorKind::io, "{}: cannot write: {}", path_, std::generic_category().message(errno));
}

}  // namespace weft
