#include "stress/networks.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <span>
#include <variant>

#include "formats/onnx/schema.h"
#include "weft/graph_builder.h"

namespace weft::stress {
namespace {

constexpr int64_t width = 16;

namespace tag = onnx::tag;
using Names = std::vector<std::string>;

// Writes a GraphProto, for what the builder cannot say.
class OnnxGraph {
 public:
  struct Attribute {
    std::string name;
    std::variant<int64_t, std::string> value;  // A number or an encoded graph.
  };

  void port(uint32_t field, const std::string& name, DataType type, const std::vector<Dimension>& shape) {
    protozero::pbf_writer port(writer_, field);
    port.add_string(tag::value_info::name, name);
    protozero::pbf_writer whole_type(port, tag::value_info::type);
    protozero::pbf_writer tensor(whole_type, tag::type::tensor);
    tensor.add_int64(tag::type::element, onnx::type_code(type));
    protozero::pbf_writer sizes(tensor, tag::type::shape);
    for (const Dimension& dimension : shape) {
      protozero::pbf_writer size(sizes, tag::type::dimension);
      dimension.size ? size.add_int64(tag::type::size, *dimension.size) : size.add_string(tag::type::size_name, "rows");
    }
  }

  template <class T>
  void constant(const std::string& name, const OperandDescriptor& descriptor, T element) {
    protozero::pbf_writer tensor(writer_, tag::graph::initializer);
    tensor.add_string(tag::tensor::name, name);
    tensor.add_int64(tag::tensor::data_type, onnx::type_code(descriptor.data_type));
    for (const int64_t size : descriptor.shape) tensor.add_int64(tag::tensor::dims, size);
    const std::vector<T> elements(descriptor.element_count(), element);
    tensor.add_bytes(tag::tensor::raw_data, reinterpret_cast<const char*>(elements.data()), descriptor.byte_length());
  }

  void node(const std::string& result, const std::string& type, const Names& inputs,
            const std::vector<Attribute>& attributes = {}) {
    protozero::pbf_writer node(writer_, tag::graph::node);
    node.add_string(tag::node::op_type, type);
    for (const std::string& input : inputs) node.add_string(tag::node::input, input);
    node.add_string(tag::node::output, result);
    for (const auto& [name, value] : attributes) {
      protozero::pbf_writer attribute(node, tag::node::attribute);
      attribute.add_string(tag::attribute::name, name);
      const auto* graph = std::get_if<std::string>(&value);
      const auto kind = graph != nullptr ? onnx::AttributeType::graph : onnx::AttributeType::integer;
      attribute.add_enum(tag::attribute::type, static_cast<int32_t>(kind));
      graph != nullptr ? attribute.add_message(tag::attribute::g, *graph)
                       : attribute.add_int64(tag::attribute::i, std::get<int64_t>(value));
    }
  }

  const std::string& encoded() const { return bytes_; }

  // From "x" to "y".
  Model model() {
    port(tag::graph::input, "x", float32, {Dimension(), width});
    port(tag::graph::output, "y", float32, {Dimension(), width});
    std::string bytes;
    protozero::pbf_writer model(bytes);
    model.add_int64(tag::model::ir_version, 10);
    model.add_message(tag::model::graph, bytes_);
    protozero::pbf_writer(model, tag::model::opset_import).add_int64(tag::opset::version, 21);
    return Model::load(std::as_bytes(std::span(bytes)));
  }

 private:
  std::string bytes_;
  protozero::pbf_writer writer_{bytes_};
};

// Defines `result` as `start` after three products with "means", to each of which "step" is added.
void add_loop(OnnxGraph& graph, const std::string& result, const std::string& start) {
  OnnxGraph body;
  body.port(tag::graph::input, "turn", int64, {});
  body.port(tag::graph::input, "going", boolean, {});
  body.port(tag::graph::input, "before", float32, {Dimension(), width});
  body.node("still_going", "Identity", {"going"});
  body.node("mean", "MatMul", {"before", "means"});
  body.node("after", "Add", {"mean", "step"});
  body.port(tag::graph::output, "still_going", boolean, {});
  body.port(tag::graph::output, "after", float32, {Dimension(), width});
  graph.constant("means", {float32, {width, width}}, 1.0F / width);
  graph.constant("turns", {int64}, int64_t{3});
  graph.constant("true", {boolean}, uint8_t{1});
  graph.node(result, "Loop", {"turns", "true", start}, {{"body", body.encoded()}});
}

// A branch on data, a size from data, and a loop.
Model control_flow() {
  const auto branch = [](const std::string& type) {
    OnnxGraph graph;
    graph.node("chosen", type, {"kept"});
    graph.port(tag::graph::output, "chosen", float32, {Dimension(), width});
    return graph.encoded();
  };
  OnnxGraph graph;
  graph.constant("step", {float32}, 2.0F);
  graph.constant("few", {float32}, 8.0F * width);
  graph.constant("zero", {int64}, int64_t{0});
  graph.node("column", "Gather", {"x", "zero"}, {{"axis", 1}});
  graph.node("keeps", "Cast", {"column"}, {{"to", onnx::type_code(boolean)}});
  graph.node("kept", "Compress", {"x", "keeps"}, {{"axis", 0}});
  graph.node("total", "ReduceSum", {"kept"}, {{"keepdims", 0}});
  graph.node("is_small", "Less", {"total", "few"});
  graph.node("start", "If", {"is_small"}, {{"then_branch", branch("Neg")}, {"else_branch", branch("Abs")}});
  add_loop(graph, "y", "start");
  return graph.model();
}

// The tape has no sine, so each number of rows needs a trace of its own, and with it a loop.
Model traced_anew() {
  OnnxGraph graph;
  graph.constant("ones", {float32, {1}}, 1.0F);
  graph.node("rows", "Shape", {"x"}, {{"end", 1}});
  graph.node("real", "Cast", {"rows"}, {{"to", onnx::type_code(float32)}});
  graph.node("sine", "Sin", {"real"});
  graph.node("most", "Max", {"sine", "ones"});
  graph.node("one", "Cast", {"most"}, {{"to", onnx::type_code(int64)}});
  graph.node("step", "ConstantOfShape", {"one"});
  add_loop(graph, "y", "x");
  return graph.model();
}

}  // namespace

Model layers(int64_t rows) {
  GraphBuilder b(Context({.threads = 1}));
  const auto weights = [&](const std::vector<int64_t>& shape, float element) {
    const OperandDescriptor descriptor{float32, shape};
    const std::vector<float> elements(descriptor.element_count(), element);
    return b.constant(descriptor, std::as_bytes(std::span(elements)));
  };
  const Dimension height = rows > 0 ? Dimension(rows) : Dimension::free("rows");
  const Operand x = b.input("x", {float32, {height, width}});
  const Operand image = b.conv2d(b.reshape(x, {1, 1, height, width}), weights({8, 1, 1, 1}, 2));
  const Operand query = b.matmul(b.reduce_max(b.relu(image), {.axes = {{0, 1}}}), b.neg(weights({width, width}, 1)));
  const Operand scores = b.softmax(b.matmul(query, weights({width, 32}, 0.5)), 1);
  return b.build_model({{"y", b.add(b.matmul(scores, weights({32, width}, 3)), query)}});
}

const std::vector<Network>& networks() {
  static const std::vector<Network> all{
      {"layers", [] { return layers(); }, [](int64_t) { return 3.0F - 2 * width; }},
      {"control_flow", control_flow, [](int64_t rows) { return rows < 8 ? 5.0F : 7.0F; }},
      {"traced_anew", traced_anew, [](int64_t) { return 1.0F; }}};
  return all;
}

Tensor example_input(const Context& context, int64_t rows) {
  const std::vector<float> ones(rows * width, 1);
  Tensor x = context.create_tensor({float32, {rows, width}}, {.writable = true});
  context.write_tensor(x, std::as_bytes(std::span(ones)));
  return x;
}

bool holds_only(const Tensor& tensor, float value) {
  const std::span<const std::byte> bytes = tensor.bytes();
  const std::span elements(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof value);
  return std::count(elements.data(), elements.data() + elements.size(), value) == std::ssize(elements);
}

bool runs_right(const Context& context, const Graph& graph, const Network& network, int64_t rows) {
  const Tensor x = example_input(context, rows);
  const Tensor y = context.run(graph, {{"x", x}}).at(0);
  return y.descriptor() == x.descriptor() && holds_only(y, network.result(rows));
}

}  // namespace weft::stress
