#include "formats/safetensors/reader.h"

#include "base/error.h"
#include "base/limits.h"
#include "formats/foreign_file.h"
#include "formats/json.h"
#include "formats/safetensors/types.h"
#include "formats/text_file.h"

namespace weft::safetensors {
namespace {

using Bytes = std::span<const std::byte>;

constexpr size_t length_bytes = 8;
constexpr uint64_t max_header_bytes = 100'000'000;  // The format's own limit.

DataType data_type(const Json& entry) {
  const std::string& wanted = entry["dtype"].string("\"dtype\"");
  for (const auto& [name, type] : type_names) {
    if (name == wanted) return type;
  }
  fail(ErrorKind::unsupported, "the type {} is not supported", quote(wanted));
}

std::vector<int64_t> sizes(const Json& entry, std::string_view key) {
  std::vector<int64_t> all;
  for (const Json& item : entry[key].list(quote(key))) all.push_back(item.size("each entry of " + quote(key)));
  return all;
}

Constant read_tensor(const Json& entry, const std::shared_ptr<const FileSnapshot>& file, Bytes data) {
  const OperandDescriptor descriptor{data_type(entry), sizes(entry, "shape")};
  if (std::ssize(descriptor.shape) > max_rank) {
    fail(ErrorKind::unsupported, "its rank is {}, and the limit is {}", descriptor.shape.size(), max_rank);
  }
  const std::vector<int64_t> range = sizes(entry, "data_offsets");
  if (range.size() != 2 || range[1] - range[0] != static_cast<int64_t>(descriptor.byte_length())) {
    fail(ErrorKind::invalid_file, "\"data_offsets\" must span the {} bytes of {}", descriptor.byte_length(),
         descriptor);
  }
  if (range[1] > std::ssize(data)) {
    fail(ErrorKind::invalid_file, "the file is cut short: the tensor needs {} bytes of data, and there are {}",
         range[1], data.size());
  }
  return {descriptor, file, data.subspan(range[0], range[1] - range[0])};
}

Bytes header_of(Bytes bytes) {
  const bool has_header = bytes.size() > length_bytes && bytes[length_bytes] == std::byte{'{'};
  const auto length = static_cast<uint64_t>(has_header ? Scalar::load(uint64, bytes.data()).integer() : 0);
  if (length == 0 || length > max_header_bytes) refuse_foreign_file(bytes, "safetensors weights");
  if (length > bytes.size() - length_bytes) {
    fail(ErrorKind::invalid_file, "the file is cut short: it has {} bytes, and its header alone takes {}", bytes.size(),
         length_bytes + length);
  }
  return bytes.subspan(length_bytes, length);
}

std::map<std::string, Constant> read_tensors(const std::shared_ptr<const FileSnapshot>& file) {
  const Bytes header = header_of(file->bytes());
  const Bytes data = file->bytes().subspan(length_bytes + header.size());
  const Json entries = parse_json(as_text(header, "the header"), "the header");
  std::map<std::string, Constant> constants;
  for (const Json::Member& entry : entries.object("the header")) {
    if (entry.key == "__metadata__") continue;
    with_context([&] { return "tensor " + quote(entry.key); },
                 [&] { constants.emplace(entry.key, read_tensor(entry.value, file, data)); });
  }
  return constants;
}

}  // namespace

std::map<std::string, Constant> read(const std::filesystem::path& path) {
  const auto file = std::make_shared<const FileSnapshot>(path);
  return with_context([&] { return path.string(); }, [&] { return read_tensors(file); });
}

}  // namespace weft::safetensors
