#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"
#include "base/limits.h"
#include "base/paths.h"
#include "formats/diagnostics.h"
#include "formats/json.h"
#include "weft/data_type.h"

namespace weft::safetensors {
namespace {

struct TypeName {
  std::string_view name;
  DataType type;
};

constexpr auto type_names = std::to_array<TypeName>({{"F32", float32},
                                                     {"F16", float16},
                                                     {"BF16", bfloat16},
                                                     {"F64", float64},
                                                     {"F8_E4M3", float8_e4m3fn},
                                                     {"F8_E5M2", float8_e5m2},
                                                     {"I8", int8},
                                                     {"I16", int16},
                                                     {"I32", int32},
                                                     {"I64", int64},
                                                     {"U8", uint8},
                                                     {"U16", uint16},
                                                     {"U32", uint32},
                                                     {"U64", uint64},
                                                     {"BOOL", boolean}});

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

Json entry_for(const OperandDescriptor& descriptor, size_t offset) {
  const auto* type = std::ranges::find(type_names, descriptor.data_type, &TypeName::type);
  ensure(type != type_names.end(), "safetensors has the type");
  Json::List shape;
  for (const int64_t size : descriptor.shape) shape.push_back({Number(size)});
  const Json::List range{{Number(offset)}, {Number(offset + descriptor.byte_length())}};
  return {Json::Object{{"dtype", {std::string(type->name)}}, {"shape", {shape}}, {"data_offsets", {range}}}};
}

}  // namespace

std::map<std::string, Constant> read(const std::filesystem::path& path) {
  const auto file = std::make_shared<const FileSnapshot>(path);
  return with_context([&] { return utf8_of(path); }, [&] { return read_tensors(file); });
}

void write(std::ostream& out, const std::map<std::string, Constant>& tensors,
           const std::map<std::string, std::string>& metadata) {
  Json::Object entries;
  Json::Object notes;
  for (const auto& [key, value] : metadata) notes.push_back({key, {value}});
  if (!notes.empty()) entries.push_back({"__metadata__", {notes}});

  // The format allows no gaps, so wider elements go first.
  std::vector<Constant> in_order;
  size_t offset = 0;
  for (const size_t width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (element_size(tensor.descriptor().data_type) != width) continue;
      entries.push_back({name, entry_for(tensor.descriptor(), offset)});
      in_order.push_back(tensor);
      offset += tensor.bytes().size();
    }
  }

  std::string header = to_string(Json{std::move(entries)});
  const uint64_t length = (header.size() + 7) / 8 * 8;
  header.resize(length, ' ');
  out.write(reinterpret_cast<const char*>(&length), sizeof length) << header;
  for (const Constant& tensor : in_order) {
    out.write(reinterpret_cast<const char*>(tensor.bytes().data()), std::ssize(tensor.bytes()));
  }
}

}  // namespace weft::safetensors
