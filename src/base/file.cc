#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/replacement.h"

namespace weft {
namespace {

[[noreturn]] void fail_with_errno(const char* action, const std::filesystem::path& path) {
  const int code = errno;
  fail(code == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::io, "{}: cannot {}: {}", path, action,
       std::generic_category().message(code));
}

class OpenFile {
 public:
  OpenFile(const std::filesystem::path& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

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
  Replacement replacement(path);
  replacement.write_by_path(write);
  replacement.commit();
}

}  // namespace weft
