// An operator's attributes to and from the table that a file holds.
#pragma once

#include "formats/tosa/wire_generated.h"
#include "weft/tosa/attributes.h"

namespace weft::tosa {

// `tag` says which table `stored` has. `operand` is the type of the first input, in which CLAMP's bounds are stored.
OpAttributes read_attributes(Op tag, const wire::Operator& stored, DType operand);
flatbuffers::Offset<void> write_attributes(flatbuffers::FlatBufferBuilder& out, const OpAttributes& attributes,
                                           DType operand);

// A field that is absent is empty.
inline std::string_view view_of(const flatbuffers::String* text) {
  return text != nullptr ? text->string_view() : std::string_view();
}
inline std::span<const int32_t> view_of(const flatbuffers::Vector<int32_t>* list) {
  return list != nullptr ? std::span(list->data(), list->size()) : std::span<const int32_t>();
}
inline std::span<const std::byte> view_of(const flatbuffers::Vector<uint8_t>* bytes) {
  return bytes != nullptr ? std::as_bytes(std::span(bytes->data(), bytes->size())) : std::span<const std::byte>();
}

// Aligned to 8, as the format asks of writers.
flatbuffers::Offset<flatbuffers::Vector<uint8_t>> write_bytes(flatbuffers::FlatBufferBuilder& out,
                                                              std::span<const std::byte> bytes);

}  // namespace weft::tosa
