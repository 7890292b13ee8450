// Reading files as they were at one moment, and writing them whole or not at all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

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

// Calls `write` with the path of a new file beside `path`, which then replaces `path` in one step. If `write` throws,
// `path` is left as it was.
void replace_file(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write);

}  // namespace weft
