// Reading files as they were at one moment, and writing them whole or not at all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/os/files.h"

namespace weft {

// A private copy of a file, which nothing done to the file afterwards can change. A mapping of the file itself would
// show what is written over it, and raise SIGBUS once it is cut short.
//
// A large copy is a mapped temporary file without a name, so that weights need no memory once they are packed. It is
// in memory if no temporary folder can hold it.
class FileSnapshot {
 public:
  // Throws if the file is written to meanwhile.
  explicit FileSnapshot(const std::filesystem::path& path);
  FileSnapshot(const FileSnapshot&) = delete;
  FileSnapshot& operator=(const FileSnapshot&) = delete;
  ~FileSnapshot();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

  // Whether the file was another user's, or one that others could write to.
  bool others_could_write() const { return others_could_write_; }

  // Takes the pages of `part` out of the process's memory, if they can come back from the temporary file.
  void evict(std::span<const std::byte> part) const;

 private:
  FileSnapshot() = default;

  std::span<std::byte> bytes_;
  bool is_in_memory_ = true;
  bool others_could_write_ = false;
};

// Throws as FileSnapshot would if `path` is missing, unreadable or no ordinary file.
void check_is_file(const std::filesystem::path& path);

// `path`, and then where each symbolic link leads in turn. The last need not exist.
std::vector<std::filesystem::path> link_chain(const std::filesystem::path& path);

// A new file that takes the place of another in one step, or else leaves no trace.
// Files that belong together are all written before the first is committed, so that a full disk changes none.
class Replacement {
 public:
  // Makes an empty draft beside `path`, which need not exist. A link stays a link. Throws if it is write-protected.
  explicit Replacement(std::filesystem::path path, os::Readers readers = os::Readers::as_before);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::filesystem::path& draft() const { return draft_; }
  // Each returns once the draft is on the disk.
  void write(FunctionRef<void(std::ostream&)> fill);
  void write_by_path(FunctionRef<void(const std::filesystem::path& draft)> fill);

  // Whether a file is there, and differs from the draft.
  bool changes_a_file() const;
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  os::Readers readers_;
  std::filesystem::path target_;  // Where the links end.
  std::filesystem::path draft_;   // Empty once it is committed.
  os::File draft_file_;
  os::File old_blocks_;
};

// Calls `write` with the path of a new file beside `path`, which then replaces `path` in one step. If `write` throws,
// `path` is left as it was.
void replace_file(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write);
// The same with a stream. It throws too if what is put out cannot all be stored.
void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write);

}  // namespace weft
