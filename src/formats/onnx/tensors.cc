#include "formats/onnx/tensors.h"

#include <algorithm>
#include <cstring>

#include "base/budget.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/format.h"
#include "base/limits.h"
#include "base/paths.h"
#include "formats/diagnostics.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/schema.h"
#include "formats/side_file.h"

namespace weft::onnx {
namespace {

namespace fs = std::filesystem;

size_t parse_size(std::string_view key, std::string_view text) {
  size_t size = 0;
  if (!parse_number(text, size)) {
    fail(ErrorKind::invalid_file, "the {} of its external data is {}, not a size", key, quote(text));
  }
  return size;
}

// For each file, where its first tensor lies.
using FirstOffsets = std::map<fs::path, size_t>;

// What is damaged or too deep is passed over. Whoever reads that part refuses it, and can say where it is.
void find_files(std::string_view message, MessageKind kind, uint64_t depth, FirstOffsets& offsets) try {
  if (kind == MessageKind::tensor && is_external(message)) {
    const Extent extent = extent_of(message, 0);
    size_t& first = offsets.try_emplace(path_of(extent.location).lexically_normal(), SIZE_MAX).first->second;
    first = std::min(first, extent.offset);
  }
  if (kind == MessageKind::tensor || depth > limits_in_force().nesting) return;
  for (Fields fields(message); fields.next();) {
    const Nesting* nesting = find_nesting(kind, fields.number());
    if (std::string_view inner; nesting != nullptr && fields.read(nesting->field, inner)) {
      find_files(inner, nesting->inner, depth + (nesting->inner == MessageKind::graph ? 1 : 0), offsets);
    }
  }
} catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch)
} catch (const Error& error) {
  if (!is_verdict(error)) throw;
}

std::string_view stamp_of_model(std::string_view model) {
  for (const std::string_view entry : messages(model, tag::model::metadata)) {
    if (field<std::string_view>(entry, tag::entry::key) == stamp_key) {
      return field<std::string_view>(entry, tag::entry::value);
    }
  }
  return {};
}

// A tool that saves the model again keeps its metadata, but writes the data anew, from offset 0 and with no header.
void check_stamp(const FileSnapshot& data, std::string_view stamp, size_t first_offset) {
  const bool is_foreign = data.text().starts_with(stamp_opening)
                              ? data.text().substr(stamp_opening.size(), digest_length) != stamp
                              : !stamp.empty() && first_offset == data_header_bytes;
  if (is_foreign) {
    fail(ErrorKind::invalid_file, "it was not saved with this model; copy both files, or save the model again");
  }
}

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

Extent extent_of(std::string_view tensor, size_t default_length) {
  Extent extent{.length = default_length};
  for (const std::string_view pair : messages(tensor, tag::tensor::external_data)) {
    const auto key = field<std::string_view>(pair, tag::entry::key);
    const auto value = field<std::string_view>(pair, tag::entry::value);
    if (key == "location") extent.location = value;
    if (key == "offset") extent.offset = parse_size(key, value);
    if (key == "length") extent.length = parse_size(key, value);
  }
  return extent;
}

ExternalData::ExternalData(const fs::path& model_path, std::string_view model) {
  FirstOffsets offsets;
  find_files(model, MessageKind::model, 0, offsets);
  if (offsets.empty()) return;
  std::string_view stamp;
  try {
    stamp = stamp_of_model(model);
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): a damaged stamp is none.
  }
  // Links can give one large file any number of names.
  std::map<fs::path, std::shared_ptr<const FileSnapshot>> by_real_path;
  for (const auto& [name, first_offset] : offsets) {
    try {
      const fs::path path = find_side_file(model_path, name);
      std::shared_ptr<const FileSnapshot>& snapshot = by_real_path[path];
      if (!snapshot) snapshot = std::make_shared<const FileSnapshot>(path);
      if (is_failed_download(snapshot->bytes())) refuse_foreign_file(snapshot->bytes(), "weights");
      check_stamp(*snapshot, stamp, first_offset);
      files_.emplace(name, File{path, snapshot});
    } catch (const Error& error) {
      if (!is_verdict(error)) throw;
      failures_.emplace(name, error);
    }
  }
}

const std::shared_ptr<const FileSnapshot>& ExternalData::at(std::string_view location) const {
  const fs::path name = path_of(location).lexically_normal();
  if (const auto file = files_.find(name); file != files_.end()) return file->second.snapshot;
  if (const auto failure = failures_.find(name); failure != failures_.end()) throw Error(failure->second);
  fail(ErrorKind::invalid_file, "the part of the model that names it is damaged, or nested too deep");
}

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
