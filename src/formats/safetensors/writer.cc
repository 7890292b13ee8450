#include "formats/safetensors/writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/json.h"
#include "formats/safetensors/types.h"

namespace weft::safetensors {
namespace {

Json entry_for(const OperandDescriptor& descriptor, size_t offset) {
  const auto* type = std::ranges::find(type_names, descriptor.data_type, &TypeName::type);
  ensure(type != type_names.end(), "safetensors has the type");
  Json::List shape;
  for (const int64_t size : descriptor.shape) shape.push_back({Number(size)});
  const Json::List range{{Number(offset)}, {Number(offset + descriptor.byte_length())}};
  return {Json::Object{{"dtype", {std::string(type->name)}}, {"shape", {shape}}, {"data_offsets", {range}}}};
}

}  // namespace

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
