#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/limits.h"
#include "formats/foreign_file.h"
#include "formats/onnx/protobuf.h"

namespace weft::onnx {
namespace {

namespace fs = std::filesystem;

// Field numbers.
namespace tensor {
constexpr uint32_t dims = 1, data_type = 2, float_data = 4, int32_data = 5, int64_data = 7, name = 8, raw_data = 9,
                   double_data = 10, uint64_data = 11, external_data = 13, data_location = 14;
}
namespace entry {
constexpr uint32_t key = 1, value = 2;
}

// Where the elements are when they are not raw.
uint32_t typed_field(DataType type) {
  if (type == float32) return tensor::float_data;
  if (type == float64) return tensor::double_data;
  if (type == int64) return tensor::int64_data;
  return type == uint32 || type == uint64 ? tensor::uint64_data : tensor::int32_data;
}

// Narrow integers, pairs of 4-bit ones, and the bit patterns of 16-bit floats, lie in the low bytes of each number.
template <class Number>
Constant from_numbers(const OperandDescriptor& descriptor, std::string_view message) {
  const auto numbers = field<std::vector<Number>>(message, typed_field(descriptor.data_type));
  const size_t width = element_size(descriptor.data_type);
  const size_t count = descriptor.byte_length() / width;
  if (numbers.size() != count) {
    fail(ErrorKind::invalid_file, "it has {} numbers, but {} takes {}", numbers.size(), descriptor, count);
  }
  Memory memory(descriptor.byte_length());
  for (size_t index = 0; index < numbers.size(); ++index) {
    std::memcpy(memory.data() + index * width, &numbers[index], width);
  }
  return {descriptor, std::move(memory)};
}

size_t parse_size(std::string_view key, std::string_view text) {
  size_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorKind::invalid_file, "the {} of its external data is {}, not a size", key, quote(text));
  }
  return size;
}

Constant part_of(const std::shared_ptr<const MappedFile>& file, const OperandDescriptor& descriptor, size_t offset,
                 size_t length) {
  const std::span<const std::byte> bytes = file->bytes();
  if (is_failed_download(bytes)) refuse_foreign_file(bytes, "weights");
  if (offset > bytes.size() || length > bytes.size() - offset) {
    fail(ErrorKind::invalid_file, "the file is cut short: it has {} bytes, and the tensor takes {} from offset {}",
         bytes.size(), length, offset);
  }
  return {descriptor, file, bytes.subspan(offset, length)};
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

DataType data_type(int64_t code) {
  constexpr auto names = std::to_array<std::string_view>(
      {"undefined",      "float32",     "uint8",          "int8",       "uint16",    "int16",
       "int32",          "int64",       "string",         "bool",       "float16",   "float64",
       "uint32",         "uint64",      "complex64",      "complex128", "bfloat16",  "float8_e4m3fn",
       "float8e4m3fnuz", "float8_e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
       "float8e8m0",     "uint2",       "int2",           "float6e2m3", "float6e3m2"});
  if (code < 0 || code >= std::ssize(names)) fail(ErrorKind::unsupported, "the type number {} is not supported", code);
  const std::optional<DataType> type = parse_data_type(names[code]);
  if (!type) fail(ErrorKind::unsupported, "the type {} is not supported", names[code]);
  return *type;
}

std::string_view tensor_name(std::string_view message) { return field<std::string_view>(message, tensor::name); }

std::pair<std::string_view, Constant> TensorReader::read(std::string_view message) {
  const std::string_view name = tensor_name(message);
  return {name, with_context([&] { return name.empty() ? "tensor" : "tensor " + quote(name); },
                             [&] { return read_data(message); })};
}

Constant TensorReader::read_data(std::string_view message) {
  const OperandDescriptor descriptor{data_type(field<int64_t>(message, tensor::data_type)),
                                     field<std::vector<int64_t>>(message, tensor::dims)};
  if (std::ssize(descriptor.shape) > max_rank) {
    fail(ErrorKind::unsupported, "its rank is {}, and the limit is {}", descriptor.shape.size(), max_rank);
  }
  if (field<int64_t>(message, tensor::data_location) != 0) return external(descriptor, message);
  if (const auto raw = field<std::string_view>(message, tensor::raw_data); !raw.empty()) {
    return in_place(descriptor, raw);
  }
  if (descriptor.data_type != float32 && descriptor.data_type != float64) {
    return from_numbers<int64_t>(descriptor, message);
  }
  // Packed floats are encoded just as they lie in memory.
  const std::vector<std::string_view> runs = messages(message, typed_field(descriptor.data_type));
  if (runs.size() == 1 && runs[0].size() == descriptor.byte_length()) return in_place(descriptor, runs[0]);
  return descriptor.data_type == float32 ? from_numbers<float>(descriptor, message)
                                         : from_numbers<double>(descriptor, message);
}

Constant TensorReader::in_place(const OperandDescriptor& descriptor, std::string_view bytes) const {
  if (!model_) return Constant::copy_of(descriptor, std::as_bytes(std::span(bytes)));
  return {descriptor, model_, std::as_bytes(std::span(bytes))};
}

Constant TensorReader::external(const OperandDescriptor& descriptor, std::string_view message) {
  std::string_view location;
  size_t offset = 0;
  size_t length = descriptor.byte_length();
  for (const std::string_view pair : messages(message, tensor::external_data)) {
    const auto key = field<std::string_view>(pair, entry::key);
    const auto value = field<std::string_view>(pair, entry::value);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_size(key, value);
    if (key == "length") length = parse_size(key, value);
  }
  return with_context([&] { return "external data " + quote(location); },
                      [&] { return part_of(open(location), descriptor, offset, length); });
}

std::shared_ptr<const MappedFile> TensorReader::open(std::string_view location) {
  if (!model_) fail(ErrorKind::unsupported, "a model in memory has no folder; load it by its path");
  const auto refuse = [] { fail(ErrorKind::invalid_file, "expected a file inside the model's folder"); };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." || location.find('\0') != location.npos) {
    refuse();
  }
  std::shared_ptr<const MappedFile>& file = external_files_[relative];
  if (file) return file;

  // A link may not lead out either, except to where the model's own link leads: download caches keep both that way.
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path_, error).parent_path(), error);
  const fs::path store = fs::canonical(model_path_, error).parent_path();
  const fs::path target = fs::weakly_canonical(folder / relative, error);
  if (error) fail(ErrorKind::io, "cannot open: {}", error.message());
  if (folder.empty() || store.empty() || !(is_inside(target, folder) || is_inside(target, store))) refuse();
  file = std::make_shared<const MappedFile>(target);
  return file;
}

}  // namespace weft::onnx
