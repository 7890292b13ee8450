// Files and folders, and who may use them. Paths may be of any length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace weft::os {

// Owns a descriptor or a handle, which no child process inherits.
class File {
 public:
  File() = default;
  explicit File(intptr_t native) : native_(native) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept {
    std::swap(native_, other.native_);
    return *this;
  }
  ~File();

  explicit operator bool() const { return native_ != -1; }
  intptr_t native() const { return native_; }

 private:
  intptr_t native_ = -1;
};

struct FileStatus {
  enum class Kind { file, folder, other };
  enum class Owner { this_user, administrator, another_user };

  Kind kind = Kind::other;
  size_t size = 0;
  std::pair<int64_t, int64_t> time_of_writing;  // Only for comparing.
  bool is_sparse = false;
  bool is_write_protected = false;

  // "Others" are neither the owner nor administrators.
  Owner owner = Owner::another_user;
  bool others_have_access = true;
  bool others_can_write = true;
  bool anyone_can_replace_entries = true;  // Not so in /tmp, where each user can only replace their own.
};

enum class Links { followed, not_followed };

std::optional<FileStatus> status_of(const File& file);
std::optional<FileStatus> status_of(const std::filesystem::path& path, Links links = Links::followed);

// The same file under a name that the standard library can open, however long it is.
std::filesystem::path openable(const std::filesystem::path& path);

// As fopen, for a library that needs a FILE.
std::FILE* open_stream(const std::filesystem::path& path, const char* mode);

// Opens a folder or a pipe too, and never waits.
File open_to_read(const std::filesystem::path& path);
// How much was read, which is 0 only at the end.
std::optional<size_t> read_at(const File& file, size_t offset, std::span<std::byte> into);
bool write_at(const File& file, size_t offset, std::span<const std::byte> bytes);
// `offset`, or if that is in a hole of a sparse file of this size, where the hole ends.
size_t skip_hole(const File& file, size_t offset, size_t size);

// Those on a disk come first.
std::vector<std::filesystem::path> temporary_folders();
// Of zeros. It goes once it is neither open nor mapped, even if the process is killed.
File create_nameless(const std::filesystem::path& folder, size_t size, bool is_sparse);

// Read-only, and valid after the file is closed.
std::byte* map_file(const File& file, size_t size);
void unmap_file(std::span<std::byte> mapping);
// Takes whole pages of a mapping out of the process's memory until they are next read.
void evict_pages(std::span<std::byte> part);

// A file is replaced by a draft: create_draft, flush, and replace.
enum class Readers { as_before, owner };
bool may_write(const std::filesystem::path& path);
// Fails if `draft` exists. It is no more open to others than `old`, which need not exist.
File create_draft(const std::filesystem::path& draft, const std::filesystem::path& old, Readers readers);
// Returns once the file is on the disk.
bool flush(const File& file);
// Until this is closed, `replace` need not wait for the old file's blocks to be freed. It may be empty.
File hold_blocks(const std::filesystem::path& old);
// In one step, or not at all.
bool replace(const File& file, const std::filesystem::path& draft, const std::filesystem::path& old, Readers readers);

// Where this user's programs keep what they can make again.
std::optional<std::filesystem::path> cache_folder();
// For this user alone. It may exist already, and is then left as it is.
bool make_private_folder(const std::filesystem::path& folder);
bool close_to_others(const std::filesystem::path& folder);

// What lies below `folder` and matches `pattern`, in which * stands for any part of a name. It is sorted.
std::vector<std::filesystem::path> matching_paths(const std::filesystem::path& folder, const std::string& pattern);

}  // namespace weft::os
