#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace weft {
namespace {

[[noreturn]] void fail_with_errno(const char* action, const std::filesystem::path& path) {
  fail(ErrorKind::io, "{}: cannot {}: {}", path, action, std::generic_category().message(errno));
}

class OpenFile {
 public:
  OpenFile(const std::filesystem::path& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// The file that `path` stands for, which need not exist yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  for (std::error_code error;;) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) return path;
    path = path.parent_path() / target;
  }
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  const OpenFile file(path, O_RDONLY | O_NONBLOCK);  // Opening a pipe would otherwise wait for a writer.
  struct stat status{};
  if (file.descriptor() < 0 || fstat(file.descriptor(), &status) != 0) fail_with_errno("open", path);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorKind::io, "{}: is a {}, not a file", path, S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
  }
  if (status.st_size == 0) return;
  void* mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (mapping == MAP_FAILED) fail_with_errno("map", path);
  bytes_ = {static_cast<std::byte*>(mapping), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void MappedFile::evict(std::span<const std::byte> part) const {
  // A read maps its neighbouring pages too, up to a whole huge page, so those go as well.
  constexpr size_t neighbourhood = 2 << 20;
  const size_t offset = part.data() - bytes_.data();
  const size_t begin = offset / neighbourhood * neighbourhood;
  const size_t end = std::min(((offset + part.size()) / neighbourhood + 1) * neighbourhood, bytes_.size());
  madvise(bytes_.data() + begin, end - begin, MADV_DONTNEED);
}

void replace_file(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write) {
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail_with_errno("write", path);  // As for links that form a ring.
  if (exists && !S_ISREG(status.st_mode)) fail(ErrorKind::io, "{}: cannot write: not a file", path);
  const std::filesystem::path target = follow_links(path);  // Keeps a link a link.

  static std::atomic<int> count;
  const std::filesystem::path draft = target.parent_path() / format(".weft-{}-{}.part", getpid(), count++);
  const OpenFile file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (file.descriptor() < 0) fail_with_errno("write", path);
  try {
    write(draft);
    if (exists) fchmod(file.descriptor(), status.st_mode);
    if (fsync(file.descriptor()) != 0 || rename(draft.c_str(), target.c_str()) != 0) fail_with_errno("write", path);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace weft
