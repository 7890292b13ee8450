#include "formats/onnx/writing/model_builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/onnx/schema.h"

namespace weft::onnx {
namespace {

// So that a runtime can map each tensor.
constexpr size_t external_alignment = 4096;

constexpr int64_t ir_version = 10;

Port port_of(std::string name, const OperandDescriptor& type) {
  return {std::move(name), type.data_type, std::vector<Dimension>(type.shape.begin(), type.shape.end())};
}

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

ModelBuilder::ModelBuilder(const exporter::Interface& interface) {
  for (const Port& port : interface.inputs) names_.take(port.name);
  for (const std::string& name : interface.outputs) names_.take(name);
}

Tensor ModelBuilder::add_tensor(std::string name, bool may_be_renamed) {
  tensor_names_.push_back(std::move(name));
  may_be_renamed_.push_back(may_be_renamed);
  return {static_cast<int>(tensor_names_.size()) - 1};
}

Tensor ModelBuilder::input(const Port& port) {
  body_.inputs.push_back(port);
  return add_tensor(port.name, false);
}

Tensor ModelBuilder::size_input(std::string& name) {
  name = names_.take("size");
  return input({name, int64, std::vector<Dimension>{1}});
}

Tensor ModelBuilder::constant(const Constant& data) {
  const std::string_view bytes(reinterpret_cast<const char*>(data.bytes().data()), data.bytes().size());
  Tensor& known = known_constants_[TensorWriter::is_small(data) ? format("{} {}", data.descriptor(), bytes)
                                                                : std::to_string(data.id())];
  if (!known) known = own_constant(data);
  return known;
}

Tensor ModelBuilder::own_constant(const Constant& data) {
  return constants_.emplace_back(add_tensor(names_.take(label_ + "/constant"), false), data).first;
}

Tensor ModelBuilder::node(std::string_view type, std::vector<Tensor> inputs, std::vector<NodeAttribute> attributes) {
  return node(1, type, std::move(inputs), std::move(attributes))[0];
}

std::vector<Tensor> ModelBuilder::node(size_t output_count, std::string_view type, std::vector<Tensor> inputs,
                                       std::vector<NodeAttribute> attributes) {
  // An empty name at the end is valid too, but ONNX Runtime's optimiser crashes on it.
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  const std::string name = names_.take(label_.empty() ? type : label_);
  std::vector<Tensor> outputs{add_tensor(name, true)};
  while (outputs.size() < output_count) outputs.push_back(add_tensor(names_.take(name), true));
  body_.steps.push_back({type, name, std::move(inputs), std::move(attributes), outputs});
  return outputs;
}

Subgraph ModelBuilder::subgraph(std::span<const OperandDescriptor> inputs, std::span<const OperandDescriptor> outputs,
                                FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)> write) {
  const std::string label = label_;
  Body outer = std::exchange(body_, {names_.take(label + "/graph")});
  std::vector<Tensor> given;
  for (const OperandDescriptor& type : inputs) given.push_back(input(port_of(names_.take(label + "/input"), type)));
  const std::vector<Tensor> results = write(given);
  label_ = label;
  // A graph may not give a tensor from around it, or one tensor twice.
  for (size_t position = 0; position < outputs.size(); ++position) {
    body_.outputs.push_back(port_of(name_of(node("Identity", {results[position]})), outputs[position]));
  }
  subgraphs_.push_back(std::exchange(body_, std::move(outer)));
  return {subgraphs_.size() - 1};
}

void ModelBuilder::output(Tensor tensor, const Port& port) {
  body_.outputs.push_back(port);
  if (name_of(tensor) == port.name) return;
  if (std::ranges::count(body_.inputs, port.name, &Port::name) > 0) {
    fail(ErrorKind::unsupported, "an input has the same name, and ONNX has one set of names for both");
  }
  if (!may_be_renamed_[tensor.id]) tensor = node("Identity", {tensor});
  tensor_names_[tensor.id] = port.name;
  may_be_renamed_[tensor.id] = false;
}

void ModelBuilder::encode(MessageWriter& node, const NodeAttribute& attribute) const {
  MessageWriter out(node, tag::node::attribute);
  out.add_string(tag::attribute::name, std::string(attribute.name));
  using enum AttributeType;
  constexpr std::array types{integer, real, string, integers, graph};
  out.add_enum(tag::attribute::type, static_cast<int32_t>(types[attribute.value.index()]));
  if (const auto* whole = std::get_if<int64_t>(&attribute.value)) out.add_int64(tag::attribute::i, *whole);
  if (const auto* number = std::get_if<double>(&attribute.value))
    out.add_float(tag::attribute::f, static_cast<float>(*number));
  if (const auto* text = std::get_if<std::string_view>(&attribute.value))
    out.add_string(tag::attribute::s, std::string(*text));
  if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.value)) {
    for (const int64_t entry : *list) out.add_int64(tag::attribute::ints, entry);
  }
  if (const auto* inner = std::get_if<Subgraph>(&attribute.value)) {
    MessageWriter message(out, tag::attribute::g);
    encode(message, subgraphs_[inner->id]);
  }
}

void ModelBuilder::encode(MessageWriter& graph, const Body& body) const {
  graph.add_string(tag::graph::name, body.name);
  for (const Port& port : body.inputs) add_port(graph, tag::graph::input, port);
  for (const Port& port : body.outputs) add_port(graph, tag::graph::output, port);
  for (const Step& step : body.steps) {
    MessageWriter out(graph, tag::graph::node);
    for (const Tensor input : step.inputs) out.add_string(tag::node::input, name_of(input));
    for (const Tensor output : step.outputs) out.add_string(tag::node::output, name_of(output));
    out.add_string(tag::node::name, step.name);
    out.add_string(tag::node::op_type, std::string(step.type));
    for (const NodeAttribute& attribute : step.attributes) encode(out, attribute);
  }
}

Encoded ModelBuilder::encode(const EncodingOptions& options) const {
  size_t total = 0;
  for (const auto& [tensor, data] : constants_) total += data.bytes().size();
  TensorWriter tensors(options, total);
  std::string bytes;
  if (tensors.is_inline()) bytes.reserve(total + total / 16);
  MessageWriter model(bytes);
  model.add_int64(tag::model::ir_version, ir_version);
  model.add_string(tag::model::producer_name, "weft");
  // At 21, ONNX Runtime breaks a model by carrying int8 across a Reshape or the like, and then making uint8 of it.
  const int64_t opset = quantizes_to_int8_ && !needs_opset_21_ ? 20 : 21;
  MessageWriter(model, tag::model::opset_import).add_int64(tag::opset::version, opset);

  MessageWriter graph(model, tag::model::graph);
  encode(graph, body_);
  for (const auto& [tensor, data] : constants_) tensors.add(graph, tag::graph::initializer, name_of(tensor), data);
  graph.commit();
  return {std::move(bytes), tensors.external()};
}

}  // namespace weft::onnx
