#include "formats/onnx/writing/messages.h"

#include "formats/onnx/schema.h"

namespace weft::onnx {
namespace {

// So that a runtime can map each tensor.
constexpr size_t external_alignment = 4096;

}  // namespace

// A message that protozero opens in place is dropped if it stays empty, but here an empty one has a meaning.
void add_port(MessageWriter& parent, uint32_t field, const Port& port) {
  std::string shape;
  for (const Dimension& size : *port.shape) {
    std::string dimension;
    if (size.size) MessageWriter(dimension).add_int64(tag::type::size, *size.size);
    if (!size.size && !size.name.empty()) MessageWriter(dimension).add_string(tag::type::size_name, size.name);
    MessageWriter(shape).add_message(tag::type::dimension, dimension);
  }
  MessageWriter value(parent, field);
  value.add_string(tag::value_info::name, port.name);
  MessageWriter type(value, tag::value_info::type);
  MessageWriter tensor_type(type, tag::type::tensor);
  tensor_type.add_int64(tag::type::element, type_code(port.data_type));
  tensor_type.add_message(tag::type::shape, shape);
}

void TensorWriter::add(MessageWriter& parent, uint32_t field, std::string_view name, const Constant& data) {
  MessageWriter out(parent, field);
  for (const int64_t size : data.descriptor().shape) out.add_int64(tag::tensor::dims, size);
  out.add_int64(tag::tensor::data_type, type_code(data.descriptor().data_type));
  out.add_string(tag::tensor::name, std::string(name));
  const size_t length = data.bytes().size();
  if (is_inline_ || is_small(data)) {
    return out.add_bytes(tag::tensor::raw_data, reinterpret_cast<const char*>(data.bytes().data()), length);
  }
  for (const auto& [key, value] : {std::pair{"location", location_},
                                   {"offset", std::to_string(next_offset_)},
                                   {"length", std::to_string(length)}}) {
    MessageWriter entry(out, tag::tensor::external_data);
    entry.add_string(tag::entry::key, key);
    entry.add_string(tag::entry::value, value);
  }
  out.add_enum(tag::tensor::data_location, 1);
  external_.push_back({std::string(name), next_offset_, data});
  next_offset_ += (length + external_alignment - 1) / external_alignment * external_alignment;
}

}  // namespace weft::onnx
