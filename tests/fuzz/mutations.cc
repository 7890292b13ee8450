#include "mutations.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <vector>

#include "edges.h"

namespace weft::fuzz {
namespace {

using protozero::pbf_wire_type;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr auto real_edges =
    std::to_array<float>({0, -1, 0.5, 1e-30, 1e10, 1e30, infinity, -infinity, std::numeric_limits<float>::quiet_NaN()});

template <class List>
auto& any_of(List& list, Random& random) {
  return list[random() % std::size(list)];
}

struct Field {
  uint32_t tag = 0;
  pbf_wire_type type{};
  uint64_t number = 0;
  std::string bytes{};
};

// Nothing, if it is not a message.
std::vector<Field> fields_of(const std::string& message) try {
  std::vector<Field> fields;
  for (protozero::pbf_reader reader(message); reader.next();) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    if (field.type == pbf_wire_type::varint) field.number = reader.get_uint64();
    if (field.type == pbf_wire_type::fixed32) field.number = reader.get_fixed32();
    if (field.type == pbf_wire_type::fixed64) field.number = reader.get_fixed64();
    if (field.type == pbf_wire_type::length_delimited) field.bytes = reader.get_bytes();
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const auto& [tag, type, number, bytes] : fields) {
    if (type == pbf_wire_type::varint) writer.add_uint64(tag, number);
    if (type == pbf_wire_type::fixed32) writer.add_fixed32(tag, number);
    if (type == pbf_wire_type::fixed64) writer.add_fixed64(tag, number);
    if (type == pbf_wire_type::length_delimited) writer.add_bytes(tag, bytes);
  }
  return message;
}

// In proportion to the numbers within, since a field that has none is mostly a name.
size_t weight_of(const Field& field) {
  if (field.type != pbf_wire_type::length_delimited) return 8;
  if (std::ranges::all_of(field.bytes, [](char c) { return c >= ' '; })) return 1;
  size_t weight = 0;
  for (const Field& inner : fields_of(field.bytes)) weight += weight_of(inner);
  return weight != 0 ? weight : 24;
}

// A tensor's elements, or else a name, which may become a neighbour's.
void mutate_leaf(std::string& bytes, const std::string& neighbour, Random& random) {
  if (!bytes.empty() && bytes.size() % 8 == 0 && random() % 4 != 0) {
    std::memcpy(&bytes[random() % (bytes.size() / 8) * 8], &any_of(edges, random), 8);
  } else if (!bytes.empty() && bytes.size() % 4 == 0) {
    std::memcpy(&bytes[random() % (bytes.size() / 4) * 4], &any_of(real_edges, random), 4);
  } else {
    bytes = random() % 2 == 0 ? neighbour : "";
  }
}

}  // namespace

void mutate_text(std::string& text, Random& random) {
  std::vector<size_t> starts;
  for (size_t at = 0; (at = text.find_first_of("-0123456789", at)) != std::string::npos;) {
    if (at > 0 && std::string_view(" [(,=:").find(text[at - 1]) != std::string_view::npos) starts.push_back(at);
    at = text.find_first_not_of("-0123456789.e", at);
  }
  if (starts.empty()) return;
  const size_t start = any_of(starts, random);
  const size_t length = text.find_first_not_of("-0123456789.e", start) - start;
  const uint32_t choice = random() % 16;
  if (choice == 0) {
    text.insert(start, text.substr(start, length) + ", ");
  } else if (choice == 1) {
    text.erase(start, text.find_first_not_of("-0123456789.e, ", start) - start);
  } else {
    text.replace(start, length,
                 choice == 2 ? std::to_string(any_of(real_edges, random)) : std::to_string(any_of(edges, random)));
  }
}

void mutate_words(std::string& bytes, Random& random) {
  std::vector<size_t> starts;
  for (size_t at = 0; at + 8 <= bytes.size(); at += 4) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[at], sizeof(word));
    if (word < 4 || (word < 256 && word % 4 != 0)) starts.push_back(at);  // The rest are mostly offsets.
  }
  if (!starts.empty()) std::memcpy(&bytes[any_of(starts, random)], &any_of(edges, random), random() % 4 == 0 ? 8 : 4);
}

void mutate_protobuf(std::string& message, Random& random) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return;
  std::vector<size_t> weights(fields.size());
  std::ranges::transform(fields, weights.begin(), weight_of);
  const auto field = fields.begin() + std::discrete_distribution<>(weights.begin(), weights.end())(random);
  const uint32_t choice = random() % 24;
  if (choice == 0) {
    fields.erase(field);
  } else if (choice == 1) {
    fields.insert(field, Field(*field));
  } else if (field->type == pbf_wire_type::fixed32) {
    field->number = std::bit_cast<uint32_t>(any_of(real_edges, random));
  } else if (field->type != pbf_wire_type::length_delimited) {
    field->number = choice < 6 ? random() % 24 : any_of(edges, random);
  } else if (fields_of(field->bytes).empty()) {
    mutate_leaf(field->bytes, any_of(fields, random).bytes, random);
  } else {
    mutate_protobuf(field->bytes, random);
  }
  message = message_of(fields);
}

}  // namespace weft::fuzz
