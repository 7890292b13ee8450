#include "base/file.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "base/os/pages.h"
#include "base/os/process.h"
#include "base/os/system.h"

namespace weft {
namespace {

// Small enough to stay in the processor's cache between reading and writing. A smaller file is kept in memory.
constexpr size_t chunk_bytes = 256 << 10;

using Kind = os::FileStatus::Kind;

[[noreturn]] void fail_to(const char* action, const std::filesystem::path& path) {
  const os::SystemError error = os::last_error();
  fail(error.is_out_of_memory ? ErrorKind::out_of_memory : ErrorKind::io, "{}: cannot {}: {}", path, action,
       error.cause);
}

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path) : path_(path), file_(os::open_to_read(path)) {
    if (!file_) fail_to("open", path);
    status_ = status_now();
    if (status_.kind != Kind::file)
      fail(ErrorKind::io, "{}: is a {}, not a file", path, status_.kind == Kind::folder ? "folder" : "pipe or device");
  }

  const os::FileStatus& status() const { return status_; }
  size_t size() const { return status_.size; }

  // Gives `take` each chunk with its offset, but not the holes of a sparse file. False as soon as `take` is.
  bool read(FunctionRef<bool(size_t, std::span<const std::byte>)> take) const {
    std::vector<std::byte> buffer(std::min(size(), chunk_bytes));
    for (size_t offset = os::skip_hole(file_, 0, size()); offset < size();) {
      const auto count = os::read_at(file_, offset, std::span(buffer).first(std::min(buffer.size(), size() - offset)));
      if (!count) fail_to("read", path_);
      if (count == 0) refuse_change();
      if (!take(offset, std::span(buffer).first(*count))) return false;
      offset = os::skip_hole(file_, offset + *count, size());
    }
    const os::FileStatus now = status_now();
    if (now.size != size() || now.time_of_writing != status_.time_of_writing) refuse_change();
    return true;
  }

 private:
  os::FileStatus status_now() const {
    const std::optional<os::FileStatus> status = os::status_of(file_);
    if (!status) fail_to("read", path_);
    return *status;
  }

  [[noreturn]] void refuse_change() const { fail(ErrorKind::io, "{}: it changed while it was being read", path_); }

  std::filesystem::path path_;
  os::File file_;
  os::FileStatus status_;
};

// Null if the folder cannot hold the copy. The mapping is all that keeps it, so it goes with the process.
std::byte* copy_to_folder(const InputFile& file, const std::filesystem::path& folder) {
  if (std::error_code error; file.size() > std::filesystem::space(folder, error).available || error) return nullptr;
  const os::File copy = os::create_nameless(folder, file.size(), file.status().is_sparse);
  const auto write = [&](size_t offset, std::span<const std::byte> chunk) { return os::write_at(copy, offset, chunk); };
  return copy && file.read(write) ? os::map_file(copy, file.size()) : nullptr;
}

bool have_same_bytes(const std::filesystem::path& first, const std::filesystem::path& second) {
  std::ifstream one(os::openable(first), std::ios::binary);
  std::ifstream other(os::openable(second), std::ios::binary);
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
  others_could_write_ = file.status().owner != os::FileStatus::Owner::this_user || file.status().others_can_write;
  if (file.size() == 0) return;
  if (file.size() > chunk_bytes) {
    for (const std::filesystem::path& folder : os::temporary_folders()) {
      std::byte* mapping = copy_to_folder(file, folder);
      if (mapping == nullptr) continue;
      bytes_ = {mapping, file.size()};
      is_in_memory_ = false;
      return;
    }
  }
  std::byte* memory = os::map_pages(file.size());
  if (memory == nullptr) fail_to("keep a copy, in the temporary folder or in memory", path);
  bytes_ = {memory, file.size()};
  file.read([&](size_t offset, std::span<const std::byte> chunk) {
    std::copy_n(chunk.data(), chunk.size(), bytes_.data() + offset);
    return true;
  });
}

FileSnapshot::~FileSnapshot() {
  if (!bytes_.empty()) is_in_memory_ ? os::unmap_pages(bytes_) : os::unmap_file(bytes_);
}

void FileSnapshot::evict(std::span<const std::byte> part) const {
  if (is_in_memory_) return;
  // A read maps its neighbouring pages too, up to a whole huge page, so those go as well.
  constexpr size_t neighbourhood = Memory::huge_page;
  const size_t offset = part.data() - bytes_.data();
  const size_t begin = offset / neighbourhood * neighbourhood;
  const size_t end = std::min(((offset + part.size()) / neighbourhood + 1) * neighbourhood, bytes_.size());
  os::evict_pages(bytes_.subspan(begin, end - begin));
}

void check_is_file(const std::filesystem::path& path) { const InputFile file(path); }

std::vector<std::filesystem::path> link_chain(const std::filesystem::path& path) {
  constexpr size_t max_links = 40;  // Linux follows no more, so a ring fails when it is opened.
  std::vector chain{path};
  for (std::error_code error; chain.size() <= max_links;) {
    const std::filesystem::path target = std::filesystem::read_symlink(os::openable(chain.back()), error);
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

Replacement::Replacement(std::filesystem::path path, os::Readers readers) : path_(std::move(path)), readers_(readers) {
  const std::optional<os::FileStatus> old = os::status_of(path_);
  if (!old && !os::last_error().is_missing_file) fail_to_write();  // As for links that form a ring.
  if (old && old->kind != Kind::file) fail(ErrorKind::io, "{}: cannot write: not a file", path_);
  // A rename asks only for the folder's permission, and root needs none.
  if (old && old->is_write_protected) fail(ErrorKind::io, "{}: cannot write: the file is write-protected", path_);
  if (old && !os::may_write(path_)) fail_to_write();
  target_ = link_chain(path_).back();

  // A writer that was killed leaves its draft, and in a container the next may well have the same process id.
  static std::atomic<int> count;
  while (!draft_file_) {
    draft_ = os::openable(target_.parent_path() / format(".weft-{}-{}.part", os::process_id(), count++));
    draft_file_ = os::create_draft(draft_, target_, readers);
    if (!draft_file_ && !os::last_error().is_existing_file) fail_to_write();
  }
  old_blocks_ = os::hold_blocks(target_);
}

Replacement::~Replacement() {
  if (std::error_code ignored; !draft_.empty()) std::filesystem::remove(draft_, ignored);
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
  if (!os::flush(draft_file_)) fail_to_write();
}

bool Replacement::changes_a_file() const { return os::status_of(target_) && !have_same_bytes(target_, draft_); }

void Replacement::commit() {
  if (!os::replace(draft_file_, draft_, target_, readers_)) fail_to_write();
  draft_.clear();
}

void Replacement::fail_to_write() const { fail(ErrorKind::io, "{}: cannot write: {}", path_, os::last_error().cause); }

void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write) {
  Replacement file(path);
  file.write(write);
  file.commit();
}

}  // namespace weft
