// The numbers by which ONNX's messages know their fields, and by which its tensors know their types.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/data_type.h"

namespace weft::onnx {

// From and to TensorProto.DataType. Each throws for a type that the other side lacks.
DataType data_type(int64_t code);
int64_t type_code(DataType type);

enum class AttributeType : int32_t { real = 1, integer, string, tensor, graph, reals, integers, strings };

namespace tag {
namespace model {
constexpr uint32_t ir_version = 1, producer_name = 2, domain = 4, version = 5, doc_string = 6, graph = 7,
                   opset_import = 8, metadata = 14, training_info = 20, function = 25;
}
namespace training_info {
constexpr uint32_t initialization = 1, algorithm = 2;
}
namespace function {
constexpr uint32_t name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10, default_attribute = 11,
                   overload = 13;
}
namespace opset {
constexpr uint32_t domain = 1, version = 2;
}
namespace graph {
constexpr uint32_t node = 1, name = 2, initializer = 5, doc_string = 10, input = 11, output = 12,
                   sparse_initializer = 15;
}
namespace node {
constexpr uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8;
}
namespace attribute {
constexpr uint32_t name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, type = 20,
                   reference = 21;
}
namespace tensor {
constexpr uint32_t dims = 1, data_type = 2, float_data = 4, int32_data = 5, int64_data = 7, name = 8, raw_data = 9,
                   double_data = 10, uint64_data = 11, external_data = 13, data_location = 14;
}
namespace entry {
constexpr uint32_t key = 1, value = 2;
}
namespace sparse_tensor {
constexpr uint32_t values = 1;
}
namespace value_info {
constexpr uint32_t name = 1, type = 2;
}
// TypeProto, and the messages inside it.
namespace type {
constexpr uint32_t tensor = 1, element = 1, shape = 2, dimension = 1, size = 1, size_name = 2;
}
}  // namespace tag

// The messages that a tensor can lie in, however deep.
enum class MessageKind { model, training_info, function, main_graph, graph, node, attribute, tensor };

struct Nesting {
  MessageKind outer;
  uint32_t field;
  MessageKind inner;
};

// Null if that field can hold no tensor.
inline const Nesting* find_nesting(MessageKind outer, uint32_t field) {
  using Kind = MessageKind;
  static constexpr auto nestings = std::to_array<Nesting>({
      {Kind::model, tag::model::graph, Kind::main_graph},
      {Kind::model, tag::model::function, Kind::function},
      {Kind::model, tag::model::training_info, Kind::training_info},
      {Kind::training_info, tag::training_info::initialization, Kind::graph},
      {Kind::training_info, tag::training_info::algorithm, Kind::graph},
      {Kind::function, tag::function::node, Kind::node},
      {Kind::function, tag::function::default_attribute, Kind::attribute},
      {Kind::main_graph, tag::graph::node, Kind::node},
      {Kind::main_graph, tag::graph::initializer, Kind::tensor},
      {Kind::graph, tag::graph::node, Kind::node},
      {Kind::graph, tag::graph::initializer, Kind::tensor},
      {Kind::node, tag::node::attribute, Kind::attribute},
      {Kind::attribute, tag::attribute::t, Kind::tensor},
      {Kind::attribute, tag::attribute::g, Kind::graph},
  });
  const auto* found =
      std::ranges::find_if(nestings, [&](const Nesting& each) { return each.outer == outer && each.field == field; });
  return found != nestings.end() ? found : nullptr;
}

}  // namespace weft::onnx
