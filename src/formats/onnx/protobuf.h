// The little that ONNX needs on top of protozero. A field of the wrong wire type counts as unknown, as in protobuf.
#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"

namespace weft::onnx {

// The fields of one encoded message, in turn. Damage throws protozero::exception.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() {
    if (!taken_) reader_.skip();
    taken_ = false;
    start_ = reader_.data().data();
    return reader_.next();
  }

  uint32_t number() const { return reader_.tag(); }
  // Takes the current field, whatever it is, with its number.
  std::string_view encoded() {
    reader_.skip();
    taken_ = true;
    return {start_, reader_.data().data()};
  }

  // Each takes the current field if it has that number, and says whether it did.
  bool read(uint32_t number, int64_t& value) {
    return take(number, Wire::varint, [&] { value = reader_.get_int64(); });
  }
  bool read(uint32_t number, float& value) {
    return take(number, Wire::fixed32, [&] { value = reader_.get_float(); });
  }
  bool read(uint32_t number, double& value) {
    return take(number, Wire::fixed64, [&] { value = reader_.get_double(); });
  }
  // A string, or a message.
  bool read(uint32_t number, std::string_view& value) {
    return take(number, Wire::length_delimited, [&] {
      const protozero::data_view view = reader_.get_view();
      value = {view.data(), view.size()};
    });
  }

  // Appends to a repeated field, whose numbers may come packed or one by one.
  template <class T>
  bool read(uint32_t number, std::vector<T>& values) {
    if (T value{}; read(number, value)) {
      values.push_back(value);
      return true;
    }
    const auto append = [&](const auto& packed) {
      for (const T value : packed) values.push_back(value);
    };
    return take(number, Wire::length_delimited, [&] {
      if constexpr (std::is_same_v<T, int64_t>) append(reader_.get_packed_int64());
      if constexpr (std::is_same_v<T, float>) append(reader_.get_packed_float());
      if constexpr (std::is_same_v<T, double>) append(reader_.get_packed_double());
    });
  }

 private:
  using Wire = protozero::pbf_wire_type;

  template <class Get>
  bool take(uint32_t number, Wire wire, const Get& get) {
    if (taken_ || reader_.tag() != number || reader_.wire_type() != wire) return false;
    get();
    taken_ = true;
    return true;
  }

  protozero::pbf_reader reader_;
  const char* start_ = nullptr;  // Of the current field.
  bool taken_ = true;            // Whether the reader is past the current field.
};

// What `read` gives. Damage becomes an Error.
template <class Read>
auto refusing_damage(const Read& read) {
  try {
    return read();
  } catch (const protozero::exception&) {
    fail(ErrorKind::invalid_file, "the file is damaged: it begins as an ONNX model, but is not valid protobuf inside");
  }
}

// The last value of one field, or `value` if there is none.
template <class T>
T field(std::string_view message, uint32_t number, T value = {}) {
  for (Fields fields(message); fields.next();) fields.read(number, value);
  return value;
}

// Every occurrence of a field that holds a string or a message.
inline std::vector<std::string_view> messages(std::string_view message, uint32_t number) {
  return field<std::vector<std::string_view>>(message, number);
}

}  // namespace weft::onnx
