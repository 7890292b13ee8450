#include "base/os/files.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/os/process.h"

namespace weft::os {
namespace {

namespace fs = std::filesystem;

int descriptor(const File& file) { return static_cast<int>(file.native()); }

FileStatus described(const struct stat& status) {
  using enum FileStatus::Kind;
  using enum FileStatus::Owner;
#ifdef __APPLE__
  const timespec written = status.st_mtimespec;
#else
  const timespec written = status.st_mtim;
#endif
  const auto has_any = [&](mode_t bits) { return (status.st_mode & bits) != 0; };
  return {.kind = S_ISREG(status.st_mode) ? file : (S_ISDIR(status.st_mode) ? folder : other),
          .size = static_cast<size_t>(status.st_size),
          .time_of_writing = {written.tv_sec, written.tv_nsec},
          .is_sparse = status.st_blocks * 512 < status.st_size,
          .is_write_protected = !has_any(S_IWUSR | S_IWGRP | S_IWOTH),
          .owner = status.st_uid == geteuid() ? this_user : (status.st_uid == 0 ? administrator : another_user),
          .others_have_access = has_any(S_IRWXG | S_IRWXO),
          .others_can_write = has_any(S_IWGRP | S_IWOTH),
          .anyone_can_replace_entries = has_any(S_IWOTH) && !has_any(S_ISVTX)};
}

// Only root can keep another's ownership. What the old group could do must not pass to a new one.
void copy_permissions(const struct stat& old, int to) {
  const bool keeps_group = fchown(to, old.st_uid, old.st_gid) == 0 || fchown(to, geteuid(), old.st_gid) == 0;
  const mode_t as_others = (old.st_mode & ~mode_t{S_IRWXG}) | ((old.st_mode & S_IRWXO) << 3U);
  fchmod(to, keeps_group ? old.st_mode : old.st_mode & as_others);
}

std::string without_wildcards(const std::string& path) {
  std::string escaped;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

File::~File() {
  if (*this) close(descriptor(*this));
}

std::optional<FileStatus> status_of(const File& file) {
  struct stat status{};
  return fstat(descriptor(file), &status) == 0 ? std::optional(described(status)) : std::nullopt;
}

std::optional<FileStatus> status_of(const fs::path& path, Links links) {
  struct stat status{};
  const int flags = links == Links::followed ? 0 : AT_SYMLINK_NOFOLLOW;
  return fstatat(AT_FDCWD, path.c_str(), &status, flags) == 0 ? std::optional(described(status)) : std::nullopt;
}

fs::path openable(const fs::path& path) { return path; }

std::FILE* open_stream(const std::filesystem::path& path, const char* mode) { return std::fopen(path.c_str(), mode); }

File open_to_read(const fs::path& path) { return File(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)); }

std::optional<size_t> read_at(const File& file, size_t offset, std::span<std::byte> into) {
  while (true) {
    const ssize_t count = pread(descriptor(file), into.data(), into.size(), offset);
    if (count >= 0) return count;
    if (errno != EINTR) return std::nullopt;
  }
}

// Linux gives each write contiguous pages. Short runs come from scraps, for the reason in base/pages.h.
bool write_at(const File& file, size_t offset, std::span<const std::byte> bytes) {
  constexpr size_t run = 32 << 10;
  for (size_t done = 0; done < bytes.size(); done += run) {
    const size_t count = std::min(run, bytes.size() - done);
    if (std::cmp_not_equal(pwrite(descriptor(file), bytes.data() + done, count, offset + done), count)) return false;
  }
  return true;
}

size_t skip_hole(const File& file, size_t offset, size_t size) {
  const off_t data = lseek(descriptor(file), offset, SEEK_DATA);
  if (data >= 0) return data;
  return errno == ENXIO ? size : offset;  // ENXIO: the rest is a hole.
}

std::vector<fs::path> temporary_folders() {
  if (const std::optional<std::string> folder = variable("TMPDIR")) return {*folder};
  return {"/var/tmp", "/tmp"};  // The second is often in memory.
}

File create_nameless(const fs::path& folder, size_t size, [[maybe_unused]] bool is_sparse) {
  // To write past the process's limit would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) return {};
  std::string name = folder / "weft-XXXXXX";
  File file(mkostemp(name.data(), O_CLOEXEC));
  if (!file || unlink(name.c_str()) != 0) return {};
#ifdef __linux__
  // Only a hint: ext4 otherwise reserves each page as it is written, which takes a fifth of the time.
  if (!is_sparse) fallocate(descriptor(file), 0, 0, size);
#endif
  return ftruncate(descriptor(file), size) == 0 ? std::move(file) : File();
}

std::byte* map_file(const File& file, size_t size) {
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor(file), 0);
  return mapping != MAP_FAILED ? static_cast<std::byte*>(mapping) : nullptr;
}

void unmap_file(std::span<std::byte> mapping) { munmap(mapping.data(), mapping.size()); }

void evict_pages(std::span<std::byte> part) { madvise(part.data(), part.size(), MADV_DONTNEED); }

bool may_write(const fs::path& path) { return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0; }

File create_draft(const fs::path& draft, const fs::path& old, Readers readers) {
  const mode_t mode = readers == Readers::owner || status_of(old) ? 0600 : 0666;
  return File(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

bool flush(const File& file) { return fsync(descriptor(file)) == 0; }

File hold_blocks(const fs::path& old) { return open_to_read(old); }

bool replace(const File& file, const fs::path& draft, const fs::path& old, Readers readers) {
  if (struct stat status{}; readers == Readers::as_before && stat(old.c_str(), &status) == 0)
    copy_permissions(status, descriptor(file));
  return rename(draft.c_str(), old.c_str()) == 0;
}

std::optional<fs::path> cache_folder() {
  if (const std::optional<std::string> folder = variable("XDG_CACHE_HOME")) return *folder;
  if (const std::optional<std::string> home = variable("HOME")) return fs::path(*home) / ".cache";
  return std::nullopt;
}

bool make_private_folder(const fs::path& folder) { return mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST; }

bool close_to_others(const fs::path& folder) { return chmod(folder.c_str(), S_IRWXU) == 0; }

std::vector<fs::path> matching_paths(const fs::path& folder, const std::string& pattern) {
  std::vector<fs::path> paths;
  glob_t found{};
  if (glob((without_wildcards(folder) + "/" + pattern).c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

}  // namespace weft::os
