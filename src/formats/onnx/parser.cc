#include "formats/onnx/parser.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "base/budget.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/diagnostics.h"
#include "formats/onnx/importers.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/schema.h"

namespace weft::onnx {
namespace {

using Message = std::string_view;

// Each call has a copy of its function, so a small file could otherwise stand for any amount of data.
constexpr size_t max_copied_bytes = size_t{256} << 20;

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::string full_name(std::string_view domain, std::string_view type) {
  return is_default_domain(domain) ? std::string(type) : format("{}.{}", domain, type);
}

std::optional<int64_t> default_opset(const std::vector<Message>& imports) {
  std::optional<int64_t> version;
  for (const Message import : imports) {
    if (is_default_domain(field<std::string_view>(import, tag::opset::domain)))
      version = field<int64_t>(import, tag::opset::version);
  }
  return version;
}

// Protobuf has no signature. But every writer puts the IR version first, and the graph takes nearly all the rest.
Message find_graph(Message whole) {
  const std::span<const std::byte> file = std::as_bytes(std::span(whole));
  const bool begins_as_model = whole.starts_with('\x08');
  std::vector<Message> graphs;
  try {
    graphs = messages(whole, tag::model::graph);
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

std::vector<Dimension> parse_shape(Message message) {
  std::vector<Dimension> shape;
  for (const Message dimension : messages(message, tag::type::dimension)) {
    if (std::ssize(shape) == max_rank) fail(ErrorKind::unsupported, "its rank is above the limit of {}", max_rank);
    const auto size = field<int64_t>(dimension, tag::type::size, -1);  // Some exporters write -1 for a dynamic size.
    shape.push_back(size >= 0 ? size
                              : Dimension::free(std::string(field<std::string_view>(dimension, tag::type::size_name))));
  }
  check_limit(&Limits::rank, shape.size());
  return shape;
}

void parse_type(Message message, Port& port) {
  if (message.empty()) return;  // Taken for float32, which tracing then checks.
  const std::vector<Message> tensor = messages(message, tag::type::tensor);
  if (tensor.empty()) fail(ErrorKind::unsupported, "sequences, maps, optionals and sparse tensors are not supported");
  port.data_type = data_type(field<int64_t>(tensor.back(), tag::type::element));
  for (const Message shape : messages(tensor.back(), tag::type::shape)) port.shape = parse_shape(shape);
}

// What the nodes of a model, or of one call of a function, have in common.
struct Frame {
  std::optional<int64_t> opset{};
  std::span<const Attribute> arguments{};  // The call's attributes, and then the function's defaults.
  int depth = 0;

  Frame nested() const {
    check_limit(&Limits::nesting, depth + 1);
    return {opset, arguments, depth + 1};
  }
};

class Parser {
 public:
  Parser(Message model, const TensorReader& tensors, std::span<const CustomOperator> custom_operators)
      : tensors_(tensors), ir_version_(field<int64_t>(model, tag::model::ir_version)) {
    for (const CustomOperator& custom : custom_operators) {
      const std::string name = full_name(custom.domain, custom.type);
      if (!custom.run) fail(ErrorKind::invalid_argument, "the custom operator {} has no function", quote(name));
      if (!custom_operators_.emplace(name, std::make_shared<const CustomOperator>(custom)).second)
        fail(ErrorKind::invalid_argument, "the custom operator {} is given twice", quote(name));
    }
    for (const Message message : messages(model, tag::model::function)) {
      functions_[{field<std::string_view>(message, tag::function::domain),
                  field<std::string_view>(message, tag::function::name),
                  field<std::string_view>(message, tag::function::overload)}] = message;
    }
  }

  ParsedModel parse(Message graph, std::optional<int64_t> opset) && {
    // A few functions can stand for more nodes than could be read in a second.
    if (!functions_.empty()) check_limit(&Limits::nodes, count_nodes(graph, tag::graph::node, 0));
    Network& network = model_.network = parse_graph(graph, {opset});
    std::unordered_set<std::string> listed;
    std::erase_if(network.outputs, [&](const Port& output) { return !listed.insert(output.name).second; });
    // Before version 4, every initializer had to be listed as an input.
    std::unordered_set<std::string_view> initializers;
    for (const auto& [name, constant] : network.constants) initializers.insert(name);
    std::ranges::copy_if(network.inputs, std::back_inserter(model_.optional_inputs),
                         [&](const Port& input) { return ir_version_ >= 4 && initializers.contains(input.name); });
    for (const Message port : messages(graph, tag::graph::output)) {
      if (field<Message>(port, tag::value_info::type).empty())
        model_.untyped_outputs.emplace_back(field<std::string_view>(port, tag::value_info::name));
    }
    normalize(network, Scoping::closed);
    return std::move(model_);
  }

 private:
  // Of a graph or a function, with its calls written out. It leaves out what is nested too deep, and stops at the
  // limit.
  uint64_t count_nodes(Message holder, uint32_t node_tag, uint64_t depth) {
    const Limits& limits = limits_in_force();
    const auto [known, is_new] = node_counts_.try_emplace(holder.data(), 0);
    if (!is_new || depth > limits.nesting) return known->second;
    uint64_t count = 0;
    for (const Message node : messages(holder, node_tag)) {
      if (++count > limits.nodes) break;
      const auto callee = functions_.find({field<std::string_view>(node, tag::node::domain),
                                           field<std::string_view>(node, tag::node::op_type),
                                           field<std::string_view>(node, tag::node::overload)});
      if (callee != functions_.end()) count += count_nodes(callee->second, tag::function::node, depth + 1);
      for (const Message attribute : messages(node, tag::node::attribute)) {
        for (const Message graph : messages(attribute, tag::attribute::g))
          count += count_nodes(graph, tag::graph::node, depth + 1);
      }
    }
    return known->second = std::min(count, limits.nodes + 1);
  }

  // Whether `body` met nothing unsupported. What it does meet is noted, so that the rest can be looked at too.
  template <class Body>
  bool attempt(const Body& body) {
    try {
      body();
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      model_.unsupported.emplace_back(error.what());
      return false;
    }
  }

  // A constant that cannot be read is still defined: as an input of which nothing is known.
  static void define_unknown(Network& network, std::string_view name) {
    if (std::ranges::count(network.inputs, name, &Port::name) == 0) network.inputs.push_back({std::string(name)});
  }

  // The types of an inner graph's ports are mere hints, and may be sequences.
  Port parse_port(const char* noun, Message message, const Frame& frame) {
    Port port{std::string(field<std::string_view>(message, tag::value_info::name))};
    const auto type = field<Message>(message, tag::value_info::type);
    if (frame.depth > 0 && messages(type, tag::type::tensor).empty()) return port;
    const auto where = [&] { return format("{} {}", noun, quote(port.name)); };
    attempt([&] { with_context(where, [&] { parse_type(type, port); }); });
    return port;
  }

  Network parse_graph(Message graph, const Frame& frame) {
    Network network;
    for (const Message port : messages(graph, tag::graph::input))
      network.inputs.push_back(parse_port("input", port, frame));
    for (const Message port : messages(graph, tag::graph::output))
      network.outputs.push_back(parse_port("output", port, frame));
    for (const Message tensor : messages(graph, tag::graph::initializer)) {
      if (!attempt([&] { network.constants.emplace_back(tensors_.read(tensor)); })) {
        define_unknown(network, tensor_name(tensor));
      }
    }
    for (const Message sparse : messages(graph, tag::graph::sparse_initializer)) {
      const std::string_view name = tensor_name(field<Message>(sparse, tag::sparse_tensor::values));
      model_.unsupported.push_back(format("tensor {}: sparse tensors are not supported", quote(name)));
      define_unknown(network, name);
    }
    add_nodes(network, messages(graph, tag::graph::node), frame);
    return network;
  }

  void add_nodes(Network& network, const std::vector<Message>& nodes, const Frame& frame) {
    take_nodes(nodes.size());
    for (const Message node : nodes) add_node(network, node, frame);
  }

  void take_nodes(size_t count) {
    node_count_ += count;
    check_limit(&Limits::nodes, node_count_);
  }

  void take_copied_bytes(size_t count) {
    copied_bytes_ += count;
    if (copied_bytes_ > max_copied_bytes)
      fail(ErrorKind::unsupported, "the calls of functions come to more than {} bytes", max_copied_bytes);
  }

  // A reference to a call's attribute counts as all that it stands for, written out where the reference is.
  void take_copy(const Attribute& attribute, const Frame& frame) {
    take_copied_bytes(sizeof(Attribute));
    const auto take = [&]<class T>(const T& value) {
      if constexpr (std::ranges::range<T>) take_copied_bytes(std::span(value).size_bytes());
      if constexpr (std::is_same_v<T, Subnetwork>) take_copy(*value, frame.nested());
    };
    std::visit(take, attribute.value);
  }

  void take_copy(const Network& network, const Frame& frame) {
    take_nodes(network.nodes.size() + network.constants.size());
    take_copied_bytes(std::span(network.captures).size_bytes());
    for (const Node& node : network.nodes) {
      if (node.function) take_copy(*node.function, frame.nested());
      for (const Attribute& attribute : node.attributes) take_copy(attribute, frame);
    }
  }

  void add_node(Network& network, Message message, const Frame& frame) {
    Node node;
    std::string_view domain;
    std::string_view type;
    std::string_view overload;
    std::vector<Message> attributes;
    for (Fields fields(message); fields.next();) {
      fields.read(tag::node::op_type, type);
      fields.read(tag::node::domain, domain);
      fields.read(tag::node::overload, overload);
      fields.read(tag::node::name, node.name);
      fields.read(tag::node::input, node.inputs);
      fields.read(tag::node::output, node.outputs);
      fields.read(tag::node::attribute, attributes);
    }
    node.type = full_name(domain, type);
    if (const auto found = custom_operators_.find(node.type); found != custom_operators_.end())
      node.custom = found->second;
    node.opset = static_cast<int>(std::clamp<int64_t>(frame.opset.value_or(newest_opset), 1, newest_opset));
    const size_t noted = model_.unsupported.size();
    const auto callee = functions_.find({domain, type, overload});
    with_context([&] { return to_string(node); },
                 [&] {
                   for (const Message attribute : attributes) add_attribute(node, attribute, frame);
                   if (callee != functions_.end() && !node.custom)
                     node.function = parse_call(node, callee->second, frame);
                 });
    if (node.custom) return network.nodes.push_back(std::move(node));
    const bool is_whole = model_.unsupported.size() == noted;
    if (!node.function) ++model_.operators[node.type];
    if (!node.function && is_default_domain(domain)) check_version(node, frame);

    if (node.type != "Constant") return network.nodes.push_back(std::move(node));
    const std::string_view name = node.outputs.empty() ? "" : node.outputs[0];
    if (!is_whole || !attempt([&] { network.constants.emplace_back(name, value_of(node)); }))
      define_unknown(network, name);
  }

  void check_version(const Node& node, const Frame& frame) {
    if (!frame.opset) fail(ErrorKind::invalid_file, "the model names no opset for {}", node);
    if (is_known_version(node.type, *frame.opset) || !refused_opsets_.insert(*frame.opset).second) return;
    model_.unsupported.push_back(format("opset {} is not supported; convert the model to one from {} to {}",
                                        *frame.opset, oldest_opset, newest_opset));
  }

  void add_attribute(Node& node, Message message, const Frame& frame) {
    Attribute attribute{field<std::string_view>(message, tag::attribute::name)};
    auto& value = attribute.value;
    if (const auto reference = field<std::string_view>(message, tag::attribute::reference); !reference.empty()) {
      const auto given = std::ranges::find(frame.arguments, reference, &Attribute::name);
      if (given == frame.arguments.end()) return;
      take_copy(*given, frame);
      return node.attributes.push_back({attribute.name, given->value});
    }
    const auto read_tensor = [&] { value = tensors_.read(field<Message>(message, tag::attribute::t)).second; };
    // clang-format off
    switch (static_cast<AttributeType>(field<int64_t>(message, tag::attribute::type))) {
      case AttributeType::real: value = field<float>(message, tag::attribute::f); break;
      case AttributeType::integer: value = field<int64_t>(message, tag::attribute::i); break;
      case AttributeType::string: value = field<std::string_view>(message, tag::attribute::s); break;
      case AttributeType::reals: value = field<Floats>(message, tag::attribute::floats); break;
      case AttributeType::integers: value = field<Integers>(message, tag::attribute::ints); break;
      case AttributeType::strings: value = field<Strings>(message, tag::attribute::strings); break;
      case AttributeType::graph: value = parse_subgraph(field<Message>(message, tag::attribute::g), frame); break;
      case AttributeType::tensor:
        if (!attempt(read_tensor)) model_.unsupported.back().insert(0, to_string(node) + ": ");
    }
    // clang-format on
    node.attributes.push_back(std::move(attribute));
  }

  Subnetwork parse_subgraph(Message graph, const Frame& frame) {
    const auto network = std::make_shared<Network>(parse_graph(graph, frame.nested()));
    normalize(*network, Scoping::open);
    return network;
  }

  Subnetwork parse_call(Node& call, Message function, const Frame& caller) {
    take_copied_bytes(function.size());
    Frame frame = caller.nested();
    if (const auto own = default_opset(messages(function, tag::function::opset_import))) frame.opset = own;
    for (const Message fallback : messages(function, tag::function::default_attribute))
      add_attribute(call, fallback, frame);
    const std::vector<Attribute> arguments = std::exchange(call.attributes, {});
    frame.arguments = arguments;

    const auto body = std::make_shared<Network>();
    for (const std::string_view name : messages(function, tag::function::input))
      body->inputs.push_back({std::string(name)});
    for (const std::string_view name : messages(function, tag::function::output))
      body->outputs.push_back({std::string(name)});
    // What only the outputs that this call leaves out need is then dropped.
    if (call.outputs.size() < body->outputs.size()) body->outputs.resize(std::max<size_t>(call.outputs.size(), 1));
    add_nodes(*body, messages(function, tag::function::node), frame);
    normalize(*body, Scoping::closed);
    return body;
  }

  const TensorReader& tensors_;
  int64_t ir_version_;
  std::map<std::string, std::shared_ptr<const CustomOperator>> custom_operators_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Message> functions_;
  std::map<const char*, uint64_t> node_counts_;  // By where the graph or function lies.
  std::unordered_set<int64_t> refused_opsets_;
  size_t copied_bytes_ = 0;
  size_t node_count_ = 0;
  ParsedModel model_;
};

}  // namespace

ParsedModel parse(const Original& original, std::span<const CustomOperator> custom_operators) {
  const Message model = original.model;
  const Message graph = find_graph(model);
  return refusing_damage([&] {
    const std::vector<Message> imports = messages(model, tag::model::opset_import);
    if (imports.empty()) fail(ErrorKind::invalid_file, "the model names no opset, so the file is probably cut short");
    return Parser(model, original.tensors, custom_operators).parse(graph, default_opset(imports));
  });
}

}  // namespace weft::onnx
