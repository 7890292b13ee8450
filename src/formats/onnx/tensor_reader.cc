#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/limits.h"
#include "base/parse_number.h"
#include "formats/foreign_file.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/schema.h"
#include "formats/side_file.h"

namespace weft::onnx {
namespace {

namespace fs = std::filesystem;

// Where the elements are when they are not raw.
uint32_t typed_field(DataType type) {
  if (type == float32) return tag::tensor::float_data;
  if (type == float64) return tag::tensor::double_data;
  if (type == int64) return tag::tensor::int64_data;
  return type == uint32 || type == uint64 ? tag::tensor::uint64_data : tag::tensor::int32_data;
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
  if (!parse_number(text, size)) {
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

}  // namespace

std::string_view tensor_name(std::string_view message) { return field<std::string_view>(message, tag::tensor::name); }

bool is_external(std::string_view message) { return field<int64_t>(message, tag::tensor::data_location) != 0; }

std::pair<std::string_view, Constant> TensorReader::read(std::string_view message) {
  const std::string_view name = tensor_name(message);
  return {name, with_context([&] { return name.empty() ? "tensor" : "tensor " + quote(name); },
                             [&] { return read_data(message); })};
}

Constant TensorReader::read_data(std::string_view message) {
  const OperandDescriptor descriptor{data_type(field<int64_t>(message, tag::tensor::data_type)),
                                     field<std::vector<int64_t>>(message, tag::tensor::dims)};
  if (std::ssize(descriptor.shape) > max_rank) {
    fail(ErrorKind::unsupported, "its rank is {}, and the limit is {}", descriptor.shape.size(), max_rank);
  }
  if (is_external(message)) return external(descriptor, message);
  if (const auto raw = field<std::string_view>(message, tag::tensor::raw_data); !raw.empty()) {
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
  for (const std::string_view pair : messages(message, tag::tensor::external_data)) {
    const auto key = field<std::string_view>(pair, tag::entry::key);
    const auto value = field<std::string_view>(pair, tag::entry::value);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_size(key, value);
    if (key == "length") length = parse_size(key, value);
  }
  return with_context([&] { return "external data " + quote(location); },
                      [&] { return part_of(open(location), descriptor, offset, length); });
}

std::shared_ptr<const MappedFile> TensorReader::open(std::string_view location) {
  if (!model_) fail(ErrorKind::unsupported, "a model in memory has no folder; load it by its path");
  std::shared_ptr<const MappedFile>& file = external_files_[fs::path(location).lexically_normal()];
  if (!file) file = std::make_shared<const MappedFile>(find_side_file(model_path_, location));
  return file;
}

}  // namespace weft::onnx
