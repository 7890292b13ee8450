#include "base/replacement.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/error.h"
#include "base/file.h"

namespace weft {
namespace {

// The file that `path` stands for, which need not exist yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  for (std::error_code error;;) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) return path;
    path = path.parent_path() / target;
  }
}

}  // namespace

Replacement::Replacement(std::filesystem::path path) : path_(std::move(path)) {
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail_to_write();  // As for links that form a ring.
  if (exists && !S_ISREG(status.st_mode)) fail(ErrorKind::io, "{}: cannot write: not a file", path_);
  target_ = follow_links(path_);

  // A writer that was killed leaves its draft, and in a container the next may well have the same process id.
  static std::atomic<int> count;
  while (draft_file_ < 0) {
    draft_ = target_.parent_path() / format(".weft-{}-{}.part", getpid(), count++);
    // The old file may be private.
    draft_file_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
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
  return access(target_.c_str(), F_OK) == 0 &&
         !std::ranges::equal(MappedFile(path_).bytes(), MappedFile(draft_).bytes());
}

void Replacement::commit() {
  if (struct stat status{}; stat(target_.c_str(), &status) == 0) fchmod(draft_file_, status.st_mode);
  if (rename(draft_.c_str(), target_.c_str()) != 0) fail_to_write();
  draft_.clear();
}

void Replacement::fail_to_write() const {
  fail(ErrorKind::io, "{}: cannot write: {}", path_, std::generic_category().message(errno));
}

}  // namespace weft
