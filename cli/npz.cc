#include "npz.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/paths.h"
#include "formats/diagnostics.h"
#include "npy.h"

namespace weft::cli {
namespace {

constexpr std::string_view suffix = ".npy";
constexpr size_t max_name_bytes = 0xffff;
constexpr size_t max_transfer = size_t{1} << 30;  // minizip counts the bytes of one call in an int.
constexpr uint64_t max_deflate_ratio = 1032;

// minizip hands back whatever stood for the file's name. Its own fopen cannot spell every path on Windows.
zlib_filefunc64_def by_path() {
  zlib_filefunc64_def functions{};
  fill_fopen64_filefunc(&functions);
  functions.zopen64_file = [](void*, const void* path, int mode) -> void* {
    return os::open_stream(*static_cast<const std::filesystem::path*>(path),
                           (mode & ZLIB_FILEFUNC_MODE_WRITE) != 0 ? "wb" : "rb");
  };
  return functions;
}

void check_read(bool succeeded) {
  if (!succeeded) fail(ErrorKind::invalid_file, "the archive is damaged");
}

Memory unpack_current(unzFile archive, const unz_file_info64& entry, size_t archive_size) {
  if ((entry.flag & 1) != 0) fail(ErrorKind::unsupported, "it is encrypted");
  if (entry.compression_method != 0 && entry.compression_method != Z_DEFLATED) {
    fail(ErrorKind::unsupported, "it is compressed by method {}, and only deflate is read", entry.compression_method);
  }
  check_read(entry.uncompressed_size / max_deflate_ratio <= archive_size && unzOpenCurrentFile(archive) == UNZ_OK);
  Memory memory(entry.uncompressed_size);
  for (std::span<std::byte> rest = memory.bytes(); !rest.empty();) {
    const int count = unzReadCurrentFile(archive, rest.data(), std::min(rest.size(), max_transfer));
    check_read(count > 0);
    rest = rest.subspan(count);
  }
  check_read(unzCloseCurrentFile(archive) == UNZ_OK);  // Compares the checksum.
  return memory;
}

std::map<std::string, Constant> read_archive(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!text.starts_with("PK")) refuse_foreign_file(bytes, "NumPy arrays (.npz)");
  if (text.starts_with("PK\5\6")) return {};  // An archive of nothing, which minizip will not open.
  zlib_filefunc64_def functions = by_path();
  const std::unique_ptr<void, decltype(&unzClose)> archive(unzOpen2_64(&path, &functions), unzClose);
  if (!archive) fail(ErrorKind::invalid_file, "the archive is cut short or damaged: it does not end with a directory");

  std::map<std::string, Constant> arrays;
  std::string buffer(max_name_bytes, '\0');
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 entry{};
    check_read(status == UNZ_OK && unzGetCurrentFileInfo64(archive.get(), &entry, buffer.data(), buffer.size(), nullptr,
                                                           0, nullptr, 0) == UNZ_OK);
    std::string name = buffer.substr(0, entry.size_filename);
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;  // Left by programs that zip folders.
    if (name.ends_with(suffix) || name.ends_with(".NPY")) name.resize(name.size() - suffix.size());
    const auto unpack = [&] { return parse_npy(unpack_current(archive.get(), entry, bytes.size()).bytes()); };
    if (!arrays.emplace(name, with_context([&] { return "array " + quote(name); }, unpack)).second) {
      fail(ErrorKind::invalid_file, "array {}: the archive holds it twice", quote(name));
    }
  }
  return arrays;
}

void check_written(int status) {
  if (status != ZIP_OK) fail(ErrorKind::io, "cannot write: {}", std::generic_category().message(errno));
}

void add_entry(zipFile archive, const NamedTensor& array) {
  constexpr int utf8_name = 1 << 11;
  const std::string name = std::string(array.name) + std::string(suffix);
  if (name.size() > max_name_bytes || name.find('\0') != std::string::npos) {
    fail(ErrorKind::unsupported, "its name is not one that a zip archive can hold");
  }
  const std::string header = npy_header(array.tensor.descriptor());
  Memory spare;
  const std::span<const std::byte> elements = npy_elements(array.tensor.descriptor(), array.tensor.bytes(), spare);
  const bool needs_zip64 = header.size() + elements.size() >= 0xffffffff;
  zip_fileinfo details{};
  details.tmz_date.tm_mday = 1;  // A fixed date, so that equal outputs give equal files.
  details.tmz_date.tm_year = 1980;
  check_written(zipOpenNewFileInZip4_64(archive, name.c_str(), &details, nullptr, 0, nullptr, 0, nullptr, /*method=*/0,
                                        0, 0, 0, 0, 0, nullptr, 0, 0, utf8_name, needs_zip64 ? 1 : 0));
  for (std::span<const std::byte> rest : {std::as_bytes(std::span(header)), elements}) {
    while (!rest.empty()) {
      const size_t count = std::min(rest.size(), max_transfer);
      check_written(zipWriteInFileInZip(archive, rest.data(), count));
      rest = rest.subspan(count);
    }
  }
  check_written(zipCloseFileInZip(archive));
}

void write_archive(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  const auto close = [](zipFile archive) { return zipClose(archive, nullptr); };
  zlib_filefunc64_def functions = by_path();
  std::unique_ptr<void, decltype(close)> archive(zipOpen2_64(&path, APPEND_STATUS_CREATE, nullptr, &functions));
  check_written(archive ? ZIP_OK : ZIP_ERRNO);
  for (const NamedTensor& array : tensors) {
    with_context([&] { return "array " + quote(array.name); }, [&] { add_entry(archive.get(), array); });
  }
  check_written(close(archive.release()));
}

}  // namespace

std::map<std::string, Constant> read_npz(const std::filesystem::path& path) {
  const FileSnapshot file(path);
  return with_context([&] { return utf8_of(path); }, [&] { return read_archive(path, file.bytes()); });
}

void write_npz(const std::filesystem::path& path, std::span<const NamedTensor> tensors) {
  replace_file(path, [&](const std::filesystem::path& draft) {
    with_context([&] { return utf8_of(path); }, [&] { write_archive(draft, tensors); });
  });
}

}  // namespace weft::cli
