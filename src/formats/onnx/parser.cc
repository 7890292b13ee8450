#include "formats/onnx/parser.h"

#include "base/error.h"
#include "base/limits.h"
#include "formats/foreign_file.h"
#include "formats/onnx/protobuf.h"

namespace weft::onnx {
namespace {

using Message = std::string_view;

// Field numbers.
namespace model {
constexpr uint32_t graph = 7, opset_import = 8;
}
namespace opset {
constexpr uint32_t domain = 1, version = 2;
}
namespace graph {
constexpr uint32_t node = 1, initializer = 5, input = 11, output = 12, sparse_initializer = 15;
}
namespace node {
constexpr uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7;
}
namespace attribute {
constexpr uint32_t name = 1, f = 2, i = 3, s = 4, t = 5, floats = 7, ints = 8, strings = 9, type = 20;
}
namespace value_info {
constexpr uint32_t name = 1, type = 2;
}
namespace type {
constexpr uint32_t tensor = 1, element = 1, shape = 2, dimension = 1, size = 1, size_name = 2;
}

enum class AttributeType : int64_t {
  real = 1,
  integer = 2,
  string = 3,
  tensor = 4,
  reals = 6,
  integers = 7,
  strings = 8
};

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

template <class Parse>
auto refusing_damage(const Parse& parse) {
  try {
    return parse();
  } catch (const protozero::exception&) {
    fail(ErrorKind::invalid_file, "the file is damaged: it begins as an ONNX model, but is not valid protobuf inside");
  }
}

// Protobuf has no signature. But every writer puts the IR version first, and the graph takes nearly all the rest.
Message find_graph(std::span<const std::byte> file, Message whole) {
  const bool begins_as_model = whole.starts_with('\x08');
  std::vector<Message> graphs;
  try {
    graphs = messages(whole, model::graph);
  } catch (const protozero::end_of_buffer_exception&) {
    if (begins_as_model) {
      fail(ErrorKind::invalid_file,
           "the file is cut short: it begins as an ONNX model, but ends after {} bytes, in the middle of a field",
           whole.size());
    }
  } catch (const protozero::exception&) {
    refuse_foreign_file(file, "an ONNX model");
  }
  if (graphs.empty() && !begins_as_model) refuse_foreign_file(file, "an ONNX model");
  if (graphs.empty()) {
    fail(ErrorKind::invalid_file,
         "expected an ONNX model, but found {} bytes of protobuf and no graph; the file is cut short or holds "
         "something else",
         whole.size());
  }
  if (graphs.size() > 1) fail(ErrorKind::invalid_file, "expected one graph, but found {}", graphs.size());
  return graphs[0];
}

Attribute parse_attribute(Message message, TensorReader& tensors) {
  const auto name = field<std::string_view>(message, attribute::name);
  switch (static_cast<AttributeType>(field<int64_t>(message, attribute::type))) {
    case AttributeType::real:
      return {name, field<float>(message, attribute::f)};
    case AttributeType::integer:
      return {name, field<int64_t>(message, attribute::i)};
    case AttributeType::string:
      return {name, field<std::string_view>(message, attribute::s)};
    case AttributeType::tensor:
      return {name, tensors.read(field<Message>(message, attribute::t)).second};
    case AttributeType::reals:
      return {name, field<Floats>(message, attribute::floats)};
    case AttributeType::integers:
      return {name, field<Integers>(message, attribute::ints)};
    case AttributeType::strings:
      return {name, field<Strings>(message, attribute::strings)};
  }
  return {name};
}

Node parse_node(Message message, TensorReader& tensors) {
  Node result;
  std::vector<Message> attributes;
  for (Fields fields(message); fields.next();) {
    fields.read(node::op_type, result.type);
    fields.read(node::name, result.name);
    fields.read(node::input, result.inputs);
    fields.read(node::output, result.outputs);
    fields.read(node::attribute, attributes);
  }
  const auto where = [&] { return to_string(result); };
  for (const Message attribute : attributes) {
    result.attributes.push_back(with_context(where, [&] { return parse_attribute(attribute, tensors); }));
  }
  return result;
}

std::vector<Dimension> parse_shape(Message message) {
  std::vector<Dimension> shape;
  for (const Message dimension : messages(message, type::dimension)) {
    if (std::ssize(shape) == max_rank) fail(ErrorKind::unsupported, "its rank is above the limit of {}", max_rank);
    const auto size = field<int64_t>(dimension, type::size, -1);  // Some exporters write -1 for a free size.
    shape.push_back(size >= 0 ? size
                              : Dimension::free(std::string(field<std::string_view>(dimension, type::size_name))));
  }
  return shape;
}

void parse_type(Message message, Port& port) {
  if (message.empty()) return;  // Taken for float32, which tracing then checks.
  const std::vector<Message> tensor = messages(message, type::tensor);
  if (tensor.empty()) fail(ErrorKind::unsupported, "sequences, maps, optionals and sparse tensors are not supported");
  port.data_type = data_type(field<int64_t>(tensor.back(), type::element));
  for (const Message shape : messages(tensor.back(), type::shape)) port.shape = parse_shape(shape);
}

Port parse_port(const char* noun, Message message) {
  Port port{std::string(field<std::string_view>(message, value_info::name))};
  with_context([&] { return format("{} {}", noun, quote(port.name)); },
               [&] { parse_type(field<Message>(message, value_info::type), port); });
  return port;
}

}  // namespace

Outline parse_outline(std::span<const std::byte> file) {
  const Message whole(reinterpret_cast<const char*>(file.data()), file.size());
  Outline outline{.graph = find_graph(file, whole)};
  return refusing_damage([&] {
    for (const Message import : messages(whole, model::opset_import)) {
      if (is_default_domain(field<std::string_view>(import, opset::domain))) {
        outline.opset = field<int64_t>(import, opset::version);
      }
    }
    for (const Message message : messages(outline.graph, graph::node)) {
      const auto domain = field<std::string_view>(message, node::domain);
      const auto type = field<std::string_view>(message, node::op_type);
      outline.operators.push_back(is_default_domain(domain) ? std::string(type) : format("{}.{}", domain, type));
    }
    return std::move(outline);
  });
}

Network parse_network(const Outline& outline, TensorReader& tensors) {
  return refusing_damage([&] {
    Network network;
    Message part;
    for (Fields fields(outline.graph); fields.next();) {
      if (fields.read(graph::node, part)) network.nodes.push_back(parse_node(part, tensors));
      if (fields.read(graph::initializer, part)) network.constants.emplace_back(tensors.read(part));
      if (fields.read(graph::input, part)) network.inputs.push_back(parse_port("input", part));
      if (fields.read(graph::output, part)) network.outputs.push_back(parse_port("output", part));
      if (fields.read(graph::sparse_initializer, part)) {
        fail(ErrorKind::unsupported, "sparse tensors are not supported");
      }
    }
    return network;
  });
}

}  // namespace weft::onnx
