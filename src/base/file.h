// Reading files by mapping them, and writing them whole or not at all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>

namespace weft {

class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  // Takes the pages of `part` out of the process's memory. They come back from the file if they are read again.
  void evict(std::span<const std::byte> part) const;

 private:
  std::span<std::byte> bytes_;
};

// Calls `write` with the path of a new file beside `path`, which then replaces `path` in one step. If `write` throws,
// `path` is left as it was.
void replace_file(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& write);

}  // namespace weft
