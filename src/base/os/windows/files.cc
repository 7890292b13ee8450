#include "base/os/files.h"

#include <algorithm>
#include <atomic>

#include "base/format.h"
#include "base/os/process.h"
#include "base/os/windows/access.h"
#include "base/vectors.h"

namespace weft::os {
namespace {

namespace fs = std::filesystem;

HANDLE handle(const File& file) { return reinterpret_cast<HANDLE>(file.native()); }

// As on POSIX, whoever else opens it may do anything with it.
File open_file(const fs::path& path, DWORD rights, DWORD disposition, DWORD flags, const Local& access = {}) {
  SECURITY_ATTRIBUTES attributes{sizeof attributes, access.get(), FALSE};
  constexpr DWORD shared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const fs::path name = openable(path);
  return File(
      reinterpret_cast<intptr_t>(CreateFileW(name.c_str(), rights, shared, &attributes, disposition, flags, nullptr)));
}

OVERLAPPED position(size_t offset) {
  OVERLAPPED at{};
  at.Offset = static_cast<DWORD>(offset);
  at.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return at;
}

}  // namespace

File::~File() {
  const DWORD error = GetLastError();
  if (*this) CloseHandle(handle(*this));
  SetLastError(error);
}

std::optional<FileStatus> status_of(const File& file) {
  FileStatus status;
  if (GetFileType(handle(file)) != FILE_TYPE_DISK) return status;
  BY_HANDLE_FILE_INFORMATION facts{};
  if (!GetFileInformationByHandle(handle(file), &facts)) return std::nullopt;
  const auto is = [&](DWORD attribute) { return (facts.dwFileAttributes & attribute) != 0; };
  status.kind = is(FILE_ATTRIBUTE_DIRECTORY) ? FileStatus::Kind::folder : FileStatus::Kind::file;
  status.size = size_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
  status.time_of_writing = {facts.ftLastWriteTime.dwHighDateTime, facts.ftLastWriteTime.dwLowDateTime};
  status.is_sparse = is(FILE_ATTRIBUTE_SPARSE_FILE);
  status.is_write_protected = is(FILE_ATTRIBUTE_READONLY);
  describe_access(handle(file), status);
  return status;
}

std::optional<FileStatus> status_of(const fs::path& path, Links links) {
  const DWORD flags = FILE_FLAG_BACKUP_SEMANTICS | (links == Links::followed ? 0 : FILE_FLAG_OPEN_REPARSE_POINT);
  const File file = open_file(path, READ_CONTROL | FILE_READ_ATTRIBUTES, OPEN_EXISTING, flags);
  std::optional<FileStatus> status = file ? status_of(file) : std::nullopt;
  // A file that OneDrive keeps is a reparse point too, but its tag does not stand for another name.
  FILE_ATTRIBUTE_TAG_INFO tag{};
  if (status && GetFileInformationByHandleEx(handle(file), FileAttributeTagInfo, &tag, sizeof tag) &&
      (tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 && IsReparseTagNameSurrogate(tag.ReparseTag))
    status->kind = FileStatus::Kind::other;
  return status;
}

// The prefix \\?\ lifts the limit of 260 letters, and turns off all tidying, so that is done first.
fs::path openable(const fs::path& path) {
  const std::wstring full =
      text_from([&](wchar_t* text, DWORD size) { return GetFullPathNameW(path.c_str(), size, text, nullptr); });
  constexpr size_t room_for_a_short_name = 12;  // A folder's limit is that much less.
  if (full.size() < MAX_PATH - room_for_a_short_name) return path;
  if (full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

std::FILE* open_stream(const fs::path& path, const char* mode) {
  return _wfopen(openable(path).c_str(), widened(mode).c_str());
}

File open_to_read(const fs::path& path) {
  return open_file(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_SEQUENTIAL_SCAN);
}

std::optional<size_t> read_at(const File& file, size_t offset, std::span<std::byte> into) {
  OVERLAPPED at = position(offset);
  DWORD count = 0;
  if (ReadFile(handle(file), into.data(), std::min<size_t>(into.size(), 1U << 30), &count, &at)) return count;
  return GetLastError() == ERROR_HANDLE_EOF ? std::optional<size_t>(0) : std::nullopt;
}

bool write_at(const File& file, size_t offset, std::span<const std::byte> bytes) {
  for (DWORD count = 0; !bytes.empty(); offset += count, bytes = bytes.subspan(count)) {
    OVERLAPPED at = position(offset);
    if (!WriteFile(handle(file), bytes.data(), std::min<size_t>(bytes.size(), 1U << 30), &count, &at)) return false;
  }
  return true;
}

// Files are sparse here only if their writer asked for it, so holes are read as the zeros that they are.
size_t skip_hole(const File&, size_t offset, size_t) { return offset; }

std::vector<fs::path> temporary_folders() {
  return {text_from([](wchar_t* text, DWORD size) { return GetTempPathW(size, text); })};
}

File create_nameless(const fs::path& folder, size_t size, bool) {
  static std::atomic<int> count;
  File file;
  do {
    file = open_file(folder / format("weft-{}-{}", process_id(), count++), GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                     FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, private_access());
  } while (!file && GetLastError() == ERROR_FILE_EXISTS);
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  return file && SetFileInformationByHandle(handle(file), FileEndOfFileInfo, &end, sizeof end) ? std::move(file)
                                                                                               : File();
}

std::byte* map_file(const File& file, size_t size) {
  HANDLE section = CreateFileMappingW(handle(file), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (section == nullptr) return nullptr;
  const File held(reinterpret_cast<intptr_t>(section));
  return static_cast<std::byte*>(MapViewOfFile(section, FILE_MAP_READ, 0, 0, size));
}

void unmap_file(std::span<std::byte> mapping) { UnmapViewOfFile(mapping.data()); }

// That is what unlocking does to pages that are not locked.
void evict_pages(std::span<std::byte> part) { VirtualUnlock(part.data(), part.size()); }

bool may_write(const fs::path& path) { return static_cast<bool>(open_file(path, FILE_WRITE_DATA, OPEN_EXISTING, 0)); }

File create_draft(const fs::path& draft, const fs::path& old, Readers readers) {
  return open_file(draft, GENERIC_WRITE, CREATE_NEW, 0, readers == Readers::owner ? private_access() : access_to(old));
}

bool flush(const File& file) { return FlushFileBuffers(handle(file)); }

// A file that is open cannot be replaced.
File hold_blocks(const fs::path&) { return {}; }

// ReplaceFileW takes several steps, and can fail with the old file gone.
bool replace(const File&, const fs::path& draft, const fs::path& old, Readers) {
  if (MoveFileExW(openable(draft).c_str(), openable(old).c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
    return true;
  // A file that is open is refused as one that is protected is.
  const DWORD error = GetLastError();
  const bool is_in_use = error == ERROR_ACCESS_DENIED &&
                         (open_file(old, DELETE, OPEN_EXISTING, 0) || GetLastError() == ERROR_SHARING_VIOLATION);
  SetLastError(is_in_use ? ERROR_SHARING_VIOLATION : error);
  return false;
}

std::optional<fs::path> cache_folder() {
  const std::optional<std::string> folder = variable("LOCALAPPDATA");
  return folder ? std::optional(path_of(*folder)) : std::nullopt;
}

bool make_private_folder(const fs::path& folder) {
  const Local access = private_access();
  SECURITY_ATTRIBUTES attributes{sizeof attributes, access.get(), FALSE};
  return CreateDirectoryW(openable(folder).c_str(), &attributes) || GetLastError() == ERROR_ALREADY_EXISTS;
}

bool close_to_others(const fs::path& folder) {
  return SetFileSecurityW(openable(folder).c_str(), DACL_SECURITY_INFORMATION, private_access().get());
}

// The system matches one name at a time.
std::vector<fs::path> matching_paths(const fs::path& folder, const std::string& pattern) {
  const size_t slash = pattern.find('/');
  std::vector<fs::path> paths;
  WIN32_FIND_DATAW found{};
  HANDLE search = FindFirstFileW(openable(folder / path_of(pattern.substr(0, slash))).c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return paths;
  const std::unique_ptr<void, decltype(&FindClose)> held(search, FindClose);
  do {
    if (found.cFileName[0] == L'.') continue;
    const fs::path path = folder / found.cFileName;
    paths =
        joined(paths, slash == std::string::npos ? std::vector{path} : matching_paths(path, pattern.substr(slash + 1)));
  } while (FindNextFileW(search, &found));
  std::ranges::sort(paths);
  return paths;
}

}  // namespace weft::os
