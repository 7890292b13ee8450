#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/limits.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/schema.h"

namespace weft::onnx {
namespace {

// Where the elements are when they are not raw.
uint32_t typed_field(DataType type) {
  if (type == float32) return tag::tensor::float_data;
  if (type == float64) return tag::tensor::double_data;
  if (type == int64) return tag::tensor::int64_data;
  return type == uint32 || type == uint64 ? tag::tensor::uint64_data : tag::tensor::int32_data;
}

// Small integers, pairs of 4-bit ones, and the bit patterns of 16-bit floats, lie in the low bytes of each number.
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

}  // namespace

std::string_view tensor_name(std::string_view message) { return field<std::string_view>(message, tag::tensor::name); }

bool is_external(std::string_view message) { return field<int64_t>(message, tag::tensor::data_location) != 0; }

std::pair<std::string_view, Constant> TensorReader::read(std::string_view message) const {
  const std::string_view name = tensor_name(message);
  return {name, with_context([&] { return name.empty() ? "tensor" : "tensor " + quote(name); },
                             [&] { return read_data(message); })};
}

Constant TensorReader::read_data(std::string_view message) const {
  const OperandDescriptor descriptor{data_type(field<int64_t>(message, tag::tensor::data_type)),
                                     field<std::vector<int64_t>>(message, tag::tensor::dims)};
  if (std::ssize(descriptor.shape) > max_rank) {
    fail(ErrorKind::unsupported, "its rank is {}, and the limit is {}", descriptor.shape.size(), max_rank);
  }
  if (is_external(message)) {
    const Extent extent = extent_of(message, descriptor.byte_length());
    return with_context([&] { return "external data " + quote(extent.location); },
                        [&] { return external(descriptor, extent); });
  }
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

Constant TensorReader::external(const OperandDescriptor& descriptor, const Extent& extent) const {
  if (!external_) fail(ErrorKind::unsupported, "a model in memory has no folder; load it by its path");
  const std::shared_ptr<const FileSnapshot>& file = external_->at(extent.location);
  const std::span<const std::byte> bytes = file->bytes();
  if (extent.offset > bytes.size() || extent.length > bytes.size() - extent.offset) {
    fail(ErrorKind::invalid_file, "the file is cut short: it has {} bytes, and the tensor takes {} from offset {}",
         bytes.size(), extent.length, extent.offset);
  }
  return {descriptor, file, bytes.subspan(extent.offset, extent.length)};
}

std::map<std::filesystem::path, ExternalData::File> TensorReader::external_files() const {
  if (!external_) return {};
  return external_->files();
}

}  // namespace weft::onnx
