#include "formats/tflite/tracer.h"

#include <algorithm>

#include "base/budget.h"
#include "formats/tflite/importers/importers.h"
#include "ir/host_op.h"
#include "ops/conversion.h"
#include "ops/elementwise.h"

namespace weft::tflite {
namespace {

ops::Bounds bounds_of(wire::Activation activation) {
  if (activation == wire::Activation::relu) return {.low = 0};
  if (activation == wire::Activation::relu6) return {0, 6};
  if (activation == wire::Activation::unit_clamp) return {-1, 1};
  if (activation != wire::Activation::none)
    fail(ErrorKind::unsupported, "the fused activation {} is not supported here", static_cast<int>(activation));
  return {};
}

bool moves_complex_numbers(Builtin code) {
  using enum Builtin;
  return std::ranges::count(std::array{RESHAPE, SQUEEZE, EXPAND_DIMS, TRANSPOSE, SLICE, STRIDED_SLICE}, code) > 0;
}

}  // namespace

// The values of a subgraph's tensors. A complex one has two.
struct Tracer::Scope {
  const Subgraph& subgraph;
  Values values = Values(subgraph.tensors.size());
  Values imaginary = values;
};

void Tracer::assign(int variable, Value value) {
  const Value old = variables_[variable];
  ops::check(value.type() == old.type() && value.rank() == old.rank() ? equal(value.shape(), old.shape()) : false,
             "the variable {} is {}, and cannot become {}", quote(network_.variables[variable].name), old.tensor_type(),
             value.tensor_type());
  if (graph_.has_oracle()) graph_.oracle().hold(value);
  variables_[variable] = value;
}

Values Tracer::trace(int subgraph, ir::Operands inputs) {
  Scope scope{network_.subgraphs[subgraph]};
  const Subgraph& graph = scope.subgraph;
  ops::check(inputs.size() == graph.inputs.size(), "subgraph {} has {} inputs, but is given {}", subgraph,
             graph.inputs.size(), inputs.size());
  for (size_t number = 0; number < graph.tensors.size(); ++number) {
    const Tensor& tensor = graph.tensors[number];
    if (tensor.last_reader == absent) continue;
    graph_.set_label(tensor.port.name);
    if (tensor.data) scope.values[number] = tensor.data->add_to(graph_);
    // No buffer tells an empty constant from what is computed.
    if (!tensor.data && std::ranges::count(tensor.shape, 0) > 0)
      scope.values[number] =
          fill(graph_, Scalar::from_integer(tensor.port.data_type, 0), {tensor.shape.begin(), tensor.shape.end()});
  }
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = graph.tensors[graph.inputs[position]].port;
    ops::check(inputs[position].type() == port.data_type, "input {} of subgraph {} is {}, but is given {}", position,
               subgraph, port.data_type, inputs[position].type());
    scope.values[graph.inputs[position]] = inputs[position];
  }
  for (int position = 0; position < std::ssize(graph.operators); ++position) {
    const Operator& op = graph.operators[position];
    try {
      trace_operator(position, scope);
    } catch (const Error& error) {
      // The IR names its own operation. The user knows the node by its operator in the file.
      ErrorParts parts(error);
      if (!parts.contexts.empty() && parts.contexts.back().label == graph.label(op)) parts.contexts.pop_back();
      parts.raise_within(ErrorContext(ir::describe_call(op.type, graph.label(op))));
    }
  }
  Values results;
  for (const int number : graph.outputs) {
    const Tensor& tensor = graph.tensors[number];
    results.push_back(tensor.variable != absent ? variables_[tensor.variable] : scope.values[number]);
    if (!results.back()) fail(ErrorKind::invalid_file, "nothing computes the output {}", quote(tensor.port.name));
  }
  return results;
}

void Tracer::trace_operator(int position, Scope& scope) {
  const Subgraph& graph = scope.subgraph;
  const Operator& op = graph.operators[position];
  graph_.set_label(graph.label(op));
  Values inputs;
  for (const int number : op.inputs) {
    const int variable = number != absent ? graph.tensors[number].variable : absent;
    inputs.push_back(variable != absent ? variables_[variable] : (number != absent ? scope.values[number] : Value()));
    if (number != absent && !inputs.back())
      fail(ErrorKind::invalid_file, "nothing before it computes tensor {} ({})", number,
           quote(graph.tensors[number].port.name));
  }
  const Importer& importer = *find_importer(op);
  const Value imaginary = !inputs.empty() && inputs[0] ? scope.imaginary[op.inputs[0]] : Value();
  const bool takes_parts = op.code == Builtin::REAL || op.code == Builtin::IMAG || op.code == Builtin::COMPLEX_ABS;
  if (imaginary && !takes_parts && !moves_complex_numbers(op.code))
    fail(ErrorKind::unsupported, "it is not supported on complex numbers");
  Values results = importer(Call(*this, graph, op, takes_parts ? joined(inputs, {imaginary}) : inputs)).values;
  if (imaginary && !takes_parts) {
    Values others = inputs;
    others[0] = imaginary;
    results.push_back(importer(Call(*this, graph, op, others)).values[0]);
  }

  graph_.set_label(graph.label(op));
  ir::FileNode listed{op.type, graph.label(op), {}, {}};
  for (size_t next = 0; const int number : op.outputs) {
    const Tensor& tensor = graph.tensors[number];
    if (tensor.kind == Tensor::Kind::resource) continue;
    const bool is_complex = tensor.kind == Tensor::Kind::complex;
    if (next + (is_complex ? 2 : 1) > results.size())
      fail(ErrorKind::invalid_file, "it cannot give {} outputs", op.outputs.size());
    const Value result = results[next++];
    if (result.type() != tensor.port.data_type)
      fail(ErrorKind::invalid_file, "{} is declared as {}, but would be {}", quote(tensor.port.name),
           tensor.port.data_type, result.type());
    check_limit(&Limits::rank, result.rank());
    scope.values[number] = contents_.condensed(result, inputs);
    scope.imaginary[number] = is_complex ? results[next++] : Value();
    if (tensor.variable != absent) assign(tensor.variable, result);
    if (graph_.has_oracle()) graph_.oracle().hold(scope.values[number]);
    listed.results.push_back({tensor.port.name, scope.values[number]});
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index]) continue;
    const Tensor& tensor = graph.tensors[op.inputs[index]];
    listed.inputs.push_back({tensor.port.name, inputs[index]});
    const bool is_last =
        tensor.last_reader == position && std::ranges::find(op.inputs, op.inputs[index]) == op.inputs.begin() + index;
    // A tool that lists the nodes may go on to ask for any of them.
    if (is_last && graph_.has_oracle() && listed_ == nullptr && tensor.variable == absent && !tensor.data &&
        std::ranges::count(graph.inputs, op.inputs[index]) == 0)
      graph_.oracle().release(inputs[index]);
  }
  if (listed_ != nullptr && !listed.results.empty()) listed_->push_back(std::move(listed));
}

Value Call::input(int position, std::optional<int> rank) const {
  if (!has(position)) fail(ErrorKind::invalid_file, "input {} is missing", position);
  const Value x = inputs_[position];
  ops::check(x.rank() == rank.value_or(x.rank()), "input {} ({}) must have rank {}", position, x.tensor_type(),
             rank.value_or(0));
  return x;
}

const Tensor& Call::input_tensor(int position) const {
  input(position);
  return tensor(op_.inputs[position]);
}

QuantizedValue Call::operand(int position) const {
  if (!has(position)) return {};
  const Tensor& declared = input_tensor(position);
  Value x = inputs_[position];
  if (declared.blocks != nullptr) {
    const auto part = [&](int number) {
      const bool is_constant = number >= 0 && number < std::ssize(subgraph_.tensors) && tensor(number).data;
      if (!is_constant) fail(ErrorKind::invalid_file, "the scales of {} are no constant", quote(declared.port.name));
      return tensor(number).data->add_to(graph());
    };
    ops::check(x.rank() == 2 && declared.blocks->size() > 0, "{} must be a matrix, in blocks",
               quote(declared.port.name));
    const Shape blocks{x.size(0), x.size(1) / declared.blocks->size()};
    const Value scales = ir::apply(ops::Reshape{blocks}, {cast(part(declared.blocks->scales()), float32)});
    const Value zeros = declared.blocks->zero_points() < 0
                            ? fill(graph(), Scalar::from_integer(x.type(), 0), blocks)
                            : ir::apply(ops::Reshape{blocks}, {cast(part(declared.blocks->zero_points()), x.type())});
    return {ir::apply(ops::DequantizeLinear{}, {x, scales, zeros})};
  }
  if (bit_width(x.type()) == 4) x = cast(x, x.type() == int4 ? int8 : uint8);
  const auto& [scales, zero_points, axis] = declared.quantization;
  ops::check(scales.size() <= 1 || (axis < x.rank() && static_cast<bool>(x.size(axis) == std::ssize(scales))),
             "{} has {} scales, but is {}", quote(declared.port.name), scales.size(), x.tensor_type());
  return {widened(x), declared.quantization};
}

Shape Call::sizes(int position) const {
  ops::check(integer_types.contains(input(position).type()), "input {} must hold integers", position);
  Shape all;
  for (const symbolic::Element& element : tracer_.contents().demand(input(position))) all.push_back(element.integer());
  return all;
}

Dim Call::size(int position) const {
  const Shape all = sizes(position);
  ops::check(all.size() == 1, "input {} must have one element", position);
  return all[0];
}

std::vector<int> Call::axes(int position, int rank) const {
  std::vector<int> all;
  for (const Dim axis : sizes(position)) all.push_back(resolve_axis(axis.force(), rank));
  return all;
}

const Tensor& Call::result(int position) const {
  if (position >= output_count()) fail(ErrorKind::invalid_file, "output {} is missing", position);
  return tensor(op_.outputs[position]);
}

Value Call::compute(ir::Operation operation, const std::vector<QuantizedValue>& operands,
                    wire::Activation activation) const {
  ops::check(!operands.empty() && operands[0].value, "an input is missing");
  if (operands[0].is_quantized() || (!result().quantization.scales.empty() && is_float(operands[0].value.type())))
    return ops::Quantized{std::move(operation), result_type(), result().quantization, bounds_of(activation)}.apply(
        operands);
  Values values;
  for (const QuantizedValue& operand : operands)
    values.push_back(is_float(operands[0].value.type()) ? ops::dequantized(operand) : operand.value);
  const Value y = activated(ir::apply(std::move(operation), std::move(values)), activation);
  return is_float(y.type()) && is_float(result_type()) ? cast(y, result_type()) : y;
}

Value Call::stored(Value real, wire::Activation activation) const {
  return compute(ops::elementwise("identity"), {{real}}, activation);
}

int resolve_axis(int64_t axis, int rank) {
  ops::check(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Value activated(Value real, wire::Activation activation) {
  return activation == wire::Activation::tanh ? apply_named("tanh", {real}) : ops::bounded(real, bounds_of(activation));
}

}  // namespace weft::tflite
