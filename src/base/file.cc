#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/memory.h"

namespace weft {
namespace {

// Small enough to stay in the processor's cache between reading and writing. A smaller file is kept in memory.
constexpr size_t chunk_bytes = 256 << 10;

[[noreturn]] void fail_with_errno(const char* action, const std::filesystem::path& path) {
  const int code = errno;
  fail(code == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::io, "{}: cannot {}: {}", path, action,
       std::generic_category().message(code));
}

class OpenFile {
 public:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

class InputFile {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit InputFile(const std::filesystem::path& path)
      : path_(path), file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    if (file_.descriptor() < 0 || fstat(file_.descriptor(), &status_) != 0) fail_with_errno("open", path);
    if (!S_ISREG(status_.st_mode)) {
      fail(ErrorKind::io, "{}: is a {}, not a file", path, S_ISDIR(status_.st_mode) ? "folder" : "pipe or device");
    }
  }

  size_t size() const { return status_.st_size; }
  bool is_sparse() const { return status_.st_blocks * 512 < status_.st_size; }
  bool others_can_write() const { return status_.st_uid != geteuid() || (status_.st_mode & (S_IWGRP | S_IWOTH)) != 0; }

  // Gives `take` each chunk with its offset, but not the holes of a sparse file. False as soon as `take` is.
  bool read(FunctionRef<bool(size_t, std::span<const std::byte>)> take) const {
    std::vector<std::byte> buffer(std::min(size(), chunk_bytes));
    for (size_t offset = skip_hole(0); offset < size();) {
      const ssize_t count = pread(file_.descriptor(), buffer.data(), std::min(buffer.size(), size() - offset), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_with_errno("read", path_);
      if (count == 0) refuse_change();
      if (!take(offset, std::span(buffer).first(count))) return false;
      offset = skip_hole(offset + count);
    }
    struct stat now{};
    if (fstat(file_.descriptor(), &now) != 0) fail_with_errno("read", path_);
    if (now.st_size != status_.st_size || time_of_writing(now) != time_of_writing(status_)) refuse_change();
    return true;
  }

 private:
  static std::pair<time_t, long> time_of_writing(const struct stat& status) {
#ifdef __APPLE__
    return {status.st_mtimespec.tv_sec, status.st_mtimespec.tv_nsec};
#else
    return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
#endif
  }

  size_t skip_hole(size_t offset) const {
    const off_t data = lseek(file_.descriptor(), offset, SEEK_DATA);
    if (data >= 0) return data;
    return errno == ENXIO ? size() : offset;  // ENXIO: the rest is a hole.
  }

  [[noreturn]] void refuse_change() const { fail(ErrorKind::io, "{}: it changed while it was being read", path_); }

  std::filesystem::path path_;
  OpenFile file_;
  struct stat status_{};
};

// /var/tmp comes first because /tmp is often in memory.
std::vector<std::filesystem::path> temporary_folders() {
  if (const char* folder = std::getenv("TMPDIR"); folder != nullptr && *folder != 0) return {folder};
  return {"/var/tmp", "/tmp"};
}

bool has_room(const std::filesystem::path& folder, size_t size) {
  // To write past the process's limit would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) return false;
  std::error_code error;
  return size <= std::filesystem::space(folder, error).available && !error;
}

// Null if the folder cannot hold the copy. The mapping is all that keeps it, so it goes with the process.
void* copy_to_folder(const InputFile& file, const std::filesystem::path& folder) {
  if (!has_room(folder, file.size())) return nullptr;
  std::string name = folder / "weft-XXXXXX";
  const OpenFile copy(mkostemp(name.data(), O_CLOEXEC));
  if (copy.descriptor() < 0 || unlink(name.c_str()) != 0) return nullptr;
#ifdef __linux__
  // Only a hint: ext4 otherwise reserves each page as it is written, which takes a fifth of the time.
  if (!file.is_sparse()) fallocate(copy.descriptor(), 0, 0, file.size());
#endif
  // Linux gives each write contiguous pages. Short runs come from scraps, for the reason in pages.h.
  const auto write = [&](size_t offset, std::span<const std::byte> chunk) {
    constexpr size_t run = 32 << 10;
    for (size_t done = 0; done < chunk.size(); done += run) {
      const size_t count = std::min(run, chunk.size() - done);
      if (std::cmp_not_equal(pwrite(copy.descriptor(), chunk.data() + done, count, offset + done), count)) return false;
    }
    return true;
  };
  if (ftruncate(copy.descriptor(), file.size()) != 0 || !file.read(write)) return nullptr;
  void* mapping = mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, copy.descriptor(), 0);
  return mapping != MAP_FAILED ? mapping : nullptr;
}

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

// Once the other constructor has returned, an exception runs the destructor.
FileSnapshot::FileSnapshot(const std::filesystem::path& path) : FileSnapshot() {
  const InputFile file(path);
  others_could_write_ = file.others_can_write();
  if (file.size() == 0) return;
  if (file.size() > chunk_bytes) {
    for (const std::filesystem::path& folder : temporary_folders()) {
      void* mapping = copy_to_folder(file, folder);
      if (mapping == nullptr) continue;
      bytes_ = {static_cast<std::byte*>(mapping), file.size()};
      is_in_memory_ = false;
      return;
    }
  }
  void* memory = mmap(nullptr, file.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_with_errno("keep a copy, in the temporary folder or in memory", path);
  bytes_ = {static_cast<std::byte*>(memory), file.size()};
  file.read([&](size_t offset, std::span<const std::byte> chunk) {
    std::copy_n(chunk.data(), chunk.size(), bytes_.data() + offset);
    return true;
  });
}

FileSnapshot::~FileSnapshot() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void FileSnapshot::evict(std::span<const std::byte> part) const {
  if (is_in_memory_) return;
  // A read maps its neighbouring pages too, up to a whole huge page, so those go as well.
  constexpr size_t neighbourhood = Memory::huge_page;
  const size_t offset = part.data() - bytes_.data();
  const size_t begin = offset / neighbourhood * neighbourhood;
  const size_t end = std::min(((offset + part.size()) / neighbourhood + 1) * neighbourhood, bytes_.size());
  madvise(bytes_.data() + begin, end - begin, MADV_DONTNEED);
}

void check_is_file(const std::filesystem::path& path) { const InputFile file(path); }

std::vector<std::filesystem::path> link_chain(const std::filesystem::path& path) {
  constexpr size_t max_links = 40;  // Linux follows no more, so a ring fails when it is opened.
  std::vector chain{path};
  for (std::error_code error; chain.size() <= max_links;) {
    const std::filesystem::path target = std::filesystem::read_symlink(chain.back(), error);
    if (error) break;
    chain.push_back(chain.back().parent_path() / target);
  }
  return chain;
}

void replace_file(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write) {
  Replacement replacement(path);
  replacement.write_by_path(write);
  replacement.commit();
}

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

void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write) {
  Replacement file(path);
  file.write(write);
  file.commit();
}

}  // namespace weft
