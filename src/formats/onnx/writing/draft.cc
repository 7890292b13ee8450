#include "formats/onnx/writing/draft.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>

#include "base/error.h"

namespace weft::onnx {
namespace {

using Message = protozero::pbf_writer;

constexpr int64_t ir_version = 10;
constexpr int64_t opset = 21;
// Runtimes read shapes and axes while they load, and only from the model itself.
constexpr size_t small_bytes = 1024;
// So that a runtime can map each tensor.
constexpr size_t external_alignment = 4096;

// Field numbers.
namespace model {
constexpr uint32_t ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, opset_version = 2;
}
namespace graph {
constexpr uint32_t node = 1, name = 2, initializer = 5, input = 11, output = 12;
}
namespace step {
constexpr uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5;
}
namespace attribute {
constexpr uint32_t name = 1, f = 2, i = 3, s = 4, ints = 8, type = 20;
constexpr int32_t float_type = 1, int_type = 2, string_type = 3, ints_type = 7;
}  // namespace attribute
namespace tensor {
constexpr uint32_t dims = 1, data_type = 2, name = 8, raw_data = 9, external_data = 13, data_location = 14;
constexpr uint32_t key = 1, value = 2;
}  // namespace tensor
namespace info {
constexpr uint32_t name = 1, type = 2, tensor_type = 1, elem_type = 1, shape = 2, dim = 1, dim_value = 1, dim_param = 2;
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A message that protozero opens in place is dropped if it stays empty, but here an empty one has a meaning.
void add_port(Message& parent, uint32_t field, const Port& port) {
  std::string shape;
  for (const Dimension& size : *port.shape) {
    std::string dimension;
    if (size.size) Message(dimension).add_int64(info::dim_value, *size.size);
    if (!size.size && !size.name.empty()) Message(dimension).add_string(info::dim_param, size.name);
    Message(shape).add_message(info::dim, dimension);
  }
  Message value(parent, field);
  value.add_string(info::name, port.name);
  Message type(value, info::type);
  Message tensor_type(type, info::tensor_type);
  tensor_type.add_int64(info::elem_type, type_code(port.data_type));
  tensor_type.add_message(info::shape, shape);
}

void add_setting(Message& node, const Setting& setting) {
  Message out(node, step::attribute);
  out.add_string(attribute::name, std::string(setting.name));
  if (const auto* integer = std::get_if<int64_t>(&setting.value)) out.add_int64(attribute::i, *integer);
  if (const auto* real = std::get_if<double>(&setting.value)) out.add_float(attribute::f, static_cast<float>(*real));
  if (const auto* text = std::get_if<std::string_view>(&setting.value))
    out.add_string(attribute::s, std::string(*text));
  if (const auto* list = std::get_if<std::vector<int64_t>>(&setting.value)) {
    for (const int64_t entry : *list) out.add_int64(attribute::ints, entry);
  }
  constexpr std::array types{attribute::int_type, attribute::float_type, attribute::string_type, attribute::ints_type};
  out.add_enum(attribute::type, types[setting.value.index()]);
}

void add_place(Message& out, const std::string& location, size_t offset, size_t length) {
  for (const auto& [key, value] :
       {std::pair{"location", location}, {"offset", std::to_string(offset)}, {"length", std::to_string(length)}}) {
    Message entry(out, tensor::external_data);
    entry.add_string(tensor::key, key);
    entry.add_string(tensor::value, value);
  }
  out.add_enum(tensor::data_location, 1);
}

}  // namespace

int64_t type_code(DataType type) {
  static const std::map<DataType, int64_t> codes{
      {float32, 1},   {uint8, 2},          {int8, 3},         {uint16, 4},   {int16, 5},   {int32, 6},
      {int64, 7},     {boolean, 9},        {float16, 10},     {float64, 11}, {uint32, 12}, {uint64, 13},
      {bfloat16, 16}, {float8_e4m3fn, 17}, {float8_e5m2, 19}, {uint4, 21},   {int4, 22}};
  if (!codes.contains(type)) fail(ErrorKind::unsupported, "ONNX has no type {}", type);
  return codes.at(type);
}

Draft::Draft(const writing::Interface& interface) {
  for (const Port& port : interface.inputs) names_.take(port.name);
  for (const std::string& name : interface.outputs) names_.take(name);
}

Tensor Draft::add_tensor(std::string name, bool may_be_renamed) {
  tensor_names_.push_back(std::move(name));
  may_be_renamed_.push_back(may_be_renamed);
  return {static_cast<int>(tensor_names_.size()) - 1};
}

Tensor Draft::input(const Port& port) {
  inputs_.push_back(port);
  return add_tensor(port.name, false);
}

Tensor Draft::size_input(std::string& name) {
  name = names_.take("size");
  return input({name, int64, std::vector<Dimension>{1}});
}

Tensor Draft::constant(const Constant& data) {
  const auto add = [&] {
    constants_.emplace_back(add_tensor(names_.take(label_ + "/constant"), false), data);
    return constants_.back().first;
  };
  if (data.bytes().size() > small_bytes) return add();
  Tensor& known = small_constants_[format("{} {}", data.descriptor(), as_text(data.bytes()))];
  if (!known) known = add();
  return known;
}

Tensor Draft::node(std::string_view type, std::vector<Tensor> inputs, std::vector<Setting> settings) {
  // An empty name at the end is valid too, but ONNX Runtime's optimiser crashes on it.
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  const std::string name = names_.take(label_.empty() ? type : label_);
  steps_.push_back({type, name, std::move(inputs), std::move(settings), add_tensor(name, true)});
  return steps_.back().output;
}

void Draft::output(Tensor tensor, const Port& port) {
  outputs_.push_back(port);
  if (name_of(tensor) == port.name) return;
  if (std::ranges::count(inputs_, port.name, &Port::name) > 0) {
    fail(ErrorKind::unsupported, "an input has the same name, and ONNX has one set of names for both");
  }
  if (!may_be_renamed_[tensor.id]) tensor = node("Identity", {tensor});
  tensor_names_[tensor.id] = port.name;
  may_be_renamed_[tensor.id] = false;
}

Encoded Draft::encode(const EncodingOptions& options) const {
  size_t total = 0;
  for (const auto& [tensor, data] : constants_) total += data.bytes().size();
  Encoded encoded;
  if (total <= options.inline_limit) encoded.model.reserve(total + total / 16);
  Message model(encoded.model);
  model.add_int64(model::ir_version, ir_version);
  model.add_string(model::producer_name, "weft");
  Message(model, model::opset_import).add_int64(model::opset_version, opset);

  Message graph(model, model::graph);
  graph.add_string(graph::name, "main");
  for (const Port& port : inputs_) add_port(graph, graph::input, port);
  for (const Port& port : outputs_) add_port(graph, graph::output, port);
  for (const Step& step : steps_) {
    Message out(graph, graph::node);
    for (const Tensor input : step.inputs) out.add_string(step::input, name_of(input));
    out.add_string(step::output, name_of(step.output));
    out.add_string(step::name, step.name);
    out.add_string(step::op_type, std::string(step.type));
    for (const Setting& setting : step.settings) add_setting(out, setting);
  }
  size_t offset = 0;
  for (const auto& [id, data] : constants_) {
    Message out(graph, graph::initializer);
    for (const int64_t size : data.descriptor().shape) out.add_int64(tensor::dims, size);
    out.add_int64(tensor::data_type, type_code(data.descriptor().data_type));
    out.add_string(tensor::name, name_of(id));
    const std::string_view bytes = as_text(data.bytes());
    if (total <= options.inline_limit || bytes.size() <= small_bytes) {
      out.add_bytes(tensor::raw_data, bytes.data(), bytes.size());
      continue;
    }
    add_place(out, options.external_location, offset, bytes.size());
    encoded.external.push_back({name_of(id), offset, data});
    offset += (bytes.size() + external_alignment - 1) / external_alignment * external_alignment;
  }
  graph.commit();
  return encoded;
}

}  // namespace weft::onnx
