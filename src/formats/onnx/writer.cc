#include "formats/onnx/writer.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ostream>
#include <vector>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/function_ref.h"
#include "base/paths.h"
#include "export/basic.h"
#include "export/emit.h"
#include "export/folding.h"
#include "export/legalize.h"
#include "export/qdq.h"
#include "export/rules.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/writing/emitter.h"
#include "formats/onnx/writing/model_builder.h"
#include "ir/build.h"
#include "ir/source.h"
#include "ops/conversion.h"
#include "ops/host/control.h"
#include "ops/lowering.h"

namespace weft::onnx {
namespace {

using ir::Dim;
using ir::ScalarOp;
using ir::Shape;
using ir::Value;

struct Spelling {
  std::string_view type;
  TypeSet types;
  std::string_view logical_type{};
};

const Spelling& spelling_of(ScalarOp op) {
  constexpr TypeSet bits{boolean, int8, uint8, int16, uint16, int32, uint32, int64, uint64};
  constexpr TypeSet shifted{uint8, uint32, uint64};
  using enum ScalarOp;
  static const std::map<ScalarOp, Spelling> table{
      {cast, {"Cast", any_type}},
      {neg, {"Neg", signed_arithmetic_types}},
      {abs, {"Abs", signed_arithmetic_types}},
      {bit_not, {"BitwiseNot", bits, "Not"}},
      {ceil, {"Ceil", real_types}},
      {floor, {"Floor", real_types}},
      {round_even, {"Round", real_types}},
      {sqrt, {"Sqrt", real_types}},
      {exp, {"Exp", real_types}},
      {log, {"Log", real_types}},
      {sin, {"Sin", real_types}},
      {cos, {"Cos", real_types}},
      {tan, {"Tan", real_types}},
      {tanh, {"Tanh", real_types}},
      {erf, {"Erf", real_types}},
      {sigmoid, {"Sigmoid", real_types}},
      {gelu, {"Gelu", real_types}},
      {add, {"Add", arithmetic_types}},
      {sub, {"Sub", arithmetic_types}},
      {mul, {"Mul", arithmetic_types}},
      {div, {"Div", arithmetic_types}},
      {rem, {"Mod", arithmetic_types}},
      {pow, {"Pow", real_types}},
      {min, {"Min", arithmetic_types}},
      {max, {"Max", arithmetic_types}},
      {bit_and, {"BitwiseAnd", bits, "And"}},
      {bit_or, {"BitwiseOr", bits, "Or"}},
      {bit_xor, {"BitwiseXor", bits, "Xor"}},
      {shift_left, {"BitShift", shifted}},
      {shift_right, {"BitShift", shifted}},
      {equal, {"Equal", arithmetic_types | TypeSet{boolean}}},
      {less, {"Less", arithmetic_types}},
      {less_equal, {"LessOrEqual", arithmetic_types}},
      {select, {"Where", signed_arithmetic_types | TypeSet{uint8}}},
  };
  static const Spelling lacking{};
  const auto found = table.find(op);
  return found != table.end() ? found->second : lacking;
}

constexpr exporter::Target target{
    .accepts = has_operator, .types_of = [](ScalarOp op) { return spelling_of(op).types; }, .has_1d_windows = true};

// Runtimes find their integer kernels only where scales and zero points are initializers.
Value fold_quantization(Value value, const ir::Uses&) {
  if (value.as<ops::QuantizeLinear>() == nullptr && value.as<ops::DequantizeLinear>() == nullptr) return {};
  std::vector<Value> operands = value.node().operands;
  for (Value& x : std::span(operands).subspan(1)) {
    if (x.is_constant() && x.as<ir::Literal>() == nullptr && bit_width(x.type()) > 4)
      x = literal(x.graph(), exporter::fold(x));
  }
  return operands != value.node().operands ? ir::apply(value.node().operation, operands) : Value();
}

// Writes one basic operation.
class BasicWriter {
 public:
  BasicWriter(Emitter& out, Value result) : out_(out), result_(result) {}

  Tensor operator()(const exporter::Pointwise& pointwise) const {
    const ScalarOp op = pointwise.op;
    if (op == ScalarOp::cast) return cast();
    const DataType type = result_.node().operands.back().type();
    const Spelling& spelling = spelling_of(op);
    if (!spelling.types.contains(type)) fail(ErrorKind::unsupported, "ONNX has no {} of {}", info(op).name, type);
    std::vector<NodeAttribute> attributes;
    if (op == ScalarOp::rem) attributes = {{"fmod", 1}};
    if (spelling.type == "BitShift") attributes = {{"direction", op == ScalarOp::shift_left ? "LEFT" : "RIGHT"}};
    const bool is_logical = type == boolean && !spelling.logical_type.empty();
    return out_.node(is_logical ? spelling.logical_type : spelling.type, broadcast_operands(), std::move(attributes));
  }

  Tensor operator()(exporter::Reshape) const { return out_.reshape(result_.operand(0), result_.shape()); }
  Tensor operator()(exporter::Expand) const { return out_.node("Expand", {source(), out_.sizes(result_.shape())}); }
  Tensor operator()(exporter::Concat concat) const { return out_.node("Concat", operands(), {{"axis", concat.axis}}); }
  Tensor operator()(exporter::GatherRows) const { return out_.node("Gather", operands()); }

  Tensor operator()(const exporter::Transpose& transpose) const {
    return out_.node("Transpose", operands(),
                     {{"perm", ops::Integers(transpose.order.begin(), transpose.order.end())}});
  }

  Tensor operator()(const exporter::Slice& slice) const {
    Shape starts;
    Shape ends;
    ops::Integers axes;
    ops::Integers steps;
    for (int axis = 0; axis < result_.rank(); ++axis) {
      if (same(result_.size(axis), result_.operand(0).size(axis))) continue;
      starts.push_back(slice.starts[axis]);
      ends.push_back(starts.back() + result_.size(axis) * slice.steps[axis]);
      axes.push_back(axis);
      steps.push_back(slice.steps[axis]);
    }
    return out_.node("Slice",
                     {source(), out_.sizes(starts), out_.sizes(ends), out_.integers(axes), out_.integers(steps)});
  }

  Tensor operator()(const exporter::Reverse& reverse) const {
    const auto each = [&](int64_t value) { return out_.integers(ops::Integers(reverse.axes.size(), value)); };
    return out_.node("Slice", {source(), each(-1), each(std::numeric_limits<int64_t>::min()),
                               out_.integers({reverse.axes.begin(), reverse.axes.end()}), each(-1)});
  }

  Tensor operator()(const exporter::Pad& pad) const {
    return out_.node("Pad", {source(), out_.sizes(ops::splice(pad.after, 0, 0, pad.before)), out_.scalar(pad.value)});
  }

  Tensor operator()(const exporter::ScatterRows& scatter) const {
    const Value indices = result_.operand(1);
    return out_.node("ScatterND",
                     {source(), out_.reshape(indices, {indices.size(0), 1}), out_.tensor(result_.operand(2))},
                     {{"reduction", scatter.combiner ? info(scalar_op(*scatter.combiner)).name : "none"}});
  }

  Tensor operator()(const exporter::Size& size) const { return scalar(size.size); }

  Tensor operator()(exporter::Range) const {
    const auto number = [&](int64_t value) { return out_.scalar(Scalar::from_integer(int64, value)); };
    return out_.node("Range", {number(0), scalar(result_.size(0)), number(1)});
  }

 private:
  Tensor source() const { return out_.tensor(result_.operand(0)); }
  std::vector<Tensor> operands() const { return out_.tensors(result_.node().operands); }
  Tensor scalar(Dim size) const { return out_.node("Squeeze", {out_.sizes({size}), out_.integers({0})}); }

  // A constant that varies only along the last axis has just that one, or runtimes would not know it for a bias.
  std::vector<Tensor> broadcast_operands() const {
    const auto is_row = [](Value x) {
      return x.as<ir::Literal>() != nullptr && x.rank() > 1 && same(product(x.shape()), x.shape().back());
    };
    const std::vector<Value>& values = result_.node().operands;
    const bool keeps_rank = std::ranges::any_of(values, [&](Value x) { return x.rank() > 0 && !is_row(x); });
    std::vector<Tensor> all;
    for (const Value x : values)
      all.push_back(keeps_rank && is_row(x) ? out_.reshape(x, {x.shape().back()}) : out_.tensor(x));
    return all;
  }

  Tensor cast() const {
    const Value x = result_.operand(0);
    const DataType type = result_.type();
    const DataType carrier = carried_as(type);
    if (carrier == type || is_float(x.type())) return out_.cast(source(), carrier);
    // Through the 4-bit type itself, which drops the high bits.
    return out_.cast(out_.cast(source(), type), carrier);
  }

  Emitter& out_;
  Value result_;
};

using Tensors = std::vector<Tensor>;
// Adds the nodes of a region, which is given these inputs, to the graph that is being written. Gives its outputs.
using WriteRegion = FunctionRef<Tensors(const ir::Source& region, const Tensors& inputs)>;

std::vector<OperandDescriptor> types_of(const ir::Node& node) {
  std::vector<OperandDescriptor> types;
  for (const auto& [element, shape] : node.results) types.push_back({carried_as(element), ir::Sizes()(shape)});
  return types;
}

// A condition has one element, but may have any rank.
Tensor as_scalar(Emitter& out, Tensor condition) { return out.node("Reshape", {condition, out.integers({})}); }

Tensors write_branch(Emitter& out, const ir::Node& node, const ops::host::If& branch, WriteRegion write_region) {
  const Tensors inputs = out.tensors(std::span(node.operands).subspan(1));
  const auto graph_of = [&](const ir::Source& region) {
    return out.subgraph({}, types_of(node), [&](const Tensors&) { return write_region(region, inputs); });
  };
  const Tensor condition = as_scalar(out, out.tensor(node.operands[0]));
  return out.node(node.results.size(), "If", {condition},
                  {{"then_branch", graph_of(*branch.then_body)}, {"else_branch", graph_of(*branch.else_body)}});
}

// A Loop is given its first condition, and its body computes the next. So the condition's region is written twice.
Tensors write_loop(Emitter& out, const ir::Node& node, const ops::host::While& loop, WriteRegion write_region) {
  const Tensors operands = out.tensors(node.operands);
  const auto captures = operands.begin() + std::ssize(node.results);
  const auto run = [&](const ir::Source& region, Tensors state) {
    state.insert(state.end(), captures, operands.end());
    return write_region(region, state);
  };
  // The condition, and then the state, whose last values are the variables as the condition leaves them.
  const auto tested = [&](Tensors state) {
    const Tensors verdict = run(*loop.condition, state);
    std::copy(verdict.rbegin(), verdict.rend() - 1, state.rbegin());
    state.insert(state.begin(), as_scalar(out, verdict[0]));
    return state;
  };
  Tensors inputs = tested({operands.begin(), captures});
  inputs.insert(inputs.begin(), Tensor());  // No trip count.

  std::vector<OperandDescriptor> gives = types_of(node);
  gives.insert(gives.begin(), OperandDescriptor{boolean});
  std::vector<OperandDescriptor> takes = gives;
  takes.insert(takes.begin(), OperandDescriptor{int64});
  const Subgraph body = out.subgraph(
      takes, gives, [&](const Tensors& given) { return tested(run(*loop.body, {given.begin() + 2, given.end()})); });
  return out.node(node.results.size(), "Loop", std::move(inputs), {{"body", body}});
}

// Gives a tensor for each result of an If or a While. Throws for any other host op.
Tensors write_host_op(Emitter& out, const ir::Node& node, WriteRegion write_region) {
  if (const auto* branch = node.as<ops::host::If>()) return write_branch(out, node, *branch, write_region);
  if (const auto* loop = node.as<ops::host::While>()) return write_loop(out, node, *loop, write_region);
  const auto* custom = node.as<ops::host::Custom>();
  if (custom == nullptr) fail(ErrorKind::unsupported, "weft does not write {} as ONNX", node.name());
  fail(ErrorKind::unsupported, "only its program knows the custom operator {} of the domain {}", quote(custom->name),
       quote(custom->domain));
}

// Writes the nodes of a graph, and of the regions that they run.
class NodeWriter {
 public:
  explicit NodeWriter(Emitter& out) : out_(out) {}

  // The graph must be legalized.
  void write(const ir::Graph& graph, int depth = 0) {
    for (const ir::Node* node : graph.schedule()) faults_.attempt(*node, [&] { write_node(*node, depth); });
  }
  const exporter::Faults& faults() const { return faults_; }

 private:
  // Protobuf's own parser stops at 100 messages inside one another, and each graph takes three.
  static constexpr int max_depth = 30;
  // A region is written anew wherever it is run, so a small file could otherwise stand for any number of nodes.
  static constexpr size_t max_region_nodes = 1 << 18;

  void write_node(const ir::Node& node, int depth) {
    for (const Value result : node.values()) {
      if (bit_width(result.type()) == 4 || float8_types.contains(result.type())) out_.require_opset_21();
    }
    if (node.as<ir::Input>() != nullptr || node.as<ir::Literal>() != nullptr || is_packed_literal(Value(node))) return;
    out_.set_label(node.label);
    if (node.is_host_op()) {
      const Tensors results = write_host_op(out_, node, [&](const ir::Source& region, const Tensors& inputs) {
        return write_region(region, inputs, depth + 1);
      });
      for (const Value result : node.values()) out_.define(result, results[result.result()]);
    } else if (const auto* basic = node.as<exporter::Basic>()) {
      out_.define(Value(node), std::visit(BasicWriter(out_, Value(node)), basic->kind));
    } else {
      if (!has_operator(node)) fail(ErrorKind::unsupported, "weft does not write {} as ONNX", node.name());
      out_.define(Value(node), write_operator(out_, node));
    }
  }

  Tensors write_region(const ir::Source& region, const Tensors& inputs, int depth) {
    if (depth > max_depth) fail(ErrorKind::unsupported, "control flow is nested more than {} deep", max_depth);
    if (region_nodes_ > max_region_nodes) {
      fail(ErrorKind::unsupported, "the model's branches and loops come to more than {} nodes", max_region_nodes);
    }
    const auto [entry, is_new] =
        regions_.try_emplace(&region, region, exporter::FixedInputs(), file_kind, exporter::DynamicSizes::refused);
    ir::Graph& graph = entry->second.graph();
    if (is_new) legalize(graph, target);
    region_nodes_ += 1 + graph.schedule().size();
    for (size_t position = 0; position < inputs.size(); ++position)
      out_.define(graph.inputs()[position], inputs[position]);
    write(graph, depth);
    return out_.tensors(graph.outputs());
  }

  Emitter& out_;
  exporter::Faults faults_;
  std::map<const ir::Source*, exporter::Trace> regions_;
  size_t region_nodes_ = 0;
};

// A dynamic size has a name if it is that of an input.
Port describe(Value value, std::string name, const ir::Graph& graph, const exporter::Interface& interface) {
  Port port{std::move(name), value.type(), std::vector<Dimension>()};
  for (const Dim size : value.shape()) {
    Dimension& described = port.shape->emplace_back(size.is_static() ? Dimension(size.example()) : Dimension());
    for (size_t position = 0; position < interface.inputs.size() && !described.size; ++position) {
      const Shape& shape = graph.inputs()[position].shape();
      const auto axis = std::ranges::find_if(shape, [&](Dim other) { return same(size, other); });
      if (axis != shape.end()) described = (*interface.inputs[position].shape)[axis - shape.begin()];
    }
  }
  return port;
}

std::string stamp_for(const std::vector<ExternalTensor>& tensors) {
  std::string digests;
  for (const ExternalTensor& tensor : tensors) digests += digest(tensor.data.bytes());
  return digest(digests);
}

// To append to a ModelProto, whose fields may come in any order.
std::string stamp_as_metadata(const std::string& stamp) {
  std::string entry;
  MessageWriter(entry).add_string(tag::entry::key, std::string(stamp_key));
  MessageWriter(entry).add_string(tag::entry::value, stamp);
  std::string metadata;
  MessageWriter(metadata).add_message(tag::model::metadata, entry);
  return metadata;
}

bool mentions(const std::filesystem::path& model, std::string_view location) {
  std::error_code error;
  return exists(model, error) && FileSnapshot(model).text().find(location) != std::string_view::npos;
}

}  // namespace

void put_channels_first(ir::Graph& graph) {
  const auto change = [](Value value, const ir::Uses&) { return exporter::change_layout(value, target); };
  ir::rewrite(graph, std::array{ir::Rule{"change_layout", change}});
}

Encoded encode(ir::Graph& graph, const exporter::Interface& interface, const EncodingOptions& options) {
  const auto spell_out = [](Value value, const ir::Uses&) { return exporter::spell_out(value); };
  ir::rewrite(graph, std::array{ir::Rule{"spell_out", spell_out}, ir::Rule{"fold_quantization", fold_quantization}});
  legalize(graph, target);
  Emitter out(graph.inputs(), interface, options.is_given_sizes);
  NodeWriter nodes(out);
  nodes.write(graph);
  nodes.faults().refuse_if_any(file_kind);

  out.set_label("");
  for (size_t position = 0; position < interface.outputs.size(); ++position) {
    const Value value = graph.outputs()[position];
    const Port port = describe(value, interface.outputs[position], graph, interface);
    const Tensor tensor =
        carried_as(value.type()) == value.type() ? out.tensor(value) : out.cast(out.tensor(value), value.type());
    with_context([&] { return "output " + quote(port.name); }, [&] { out.output(tensor, port); });
  }
  Encoded encoded = out.encode(options);
  encoded.sizes = out.given_sizes();
  return encoded;
}

void store(const Encoded& encoded, const std::filesystem::path& path, const EncodingOptions& options) {
  if (encoded.external.empty()) return write_file(path, [&](std::ostream& out) { out << encoded.model; });
  const std::filesystem::path data_path = path.parent_path() / path_of(options.external_location);
  Replacement model(path);
  Replacement data(data_path);
  const std::string stamp = stamp_for(encoded.external);
  model.write([&](std::ostream& out) { out << encoded.model << stamp_as_metadata(stamp); });
  data.write([&](std::ostream& out) {
    out << stamp_opening << stamp;
    for (const ExternalTensor& tensor : encoded.external) exporter::put(out.seekp(tensor.offset), tensor.data.bytes());
  });
  // A model that has been renamed still reads its data under the old name.
  if (data.changes_a_file() && !mentions(path, options.external_location)) {
    fail(ErrorKind::io, "{} holds other weights, which something else may need; remove it or choose another name",
         data_path);
  }
  data.commit();
  model.commit();
}

}  // namespace weft::onnx
