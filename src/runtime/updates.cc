#include "runtime/updates.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/error.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "ops/indexing.h"
#include "ops/slicing.h"

namespace weft::runtime {
namespace {

using ir::Dim;
using ir::Value;

// Operators that may update a cache, as the primitives that they are.
Value as_primitive(Value value) {
  const bool is_operator =
      value.as<ops::ScatterElements>() || value.as<ops::ScatterNd>() || value.as<ops::Concat>() || value.as<ops::Pad>();
  const ir::Operation& operation = value.node().operation;
  return is_operator ? operation.definition().lower(operation.options(), value.node().operands)[0] : value;
}

// The input that a value is, once scattered into and perhaps padded.
std::optional<size_t> scattered_input(Value value) {
  if (!value.as<ops::ScatterElements>() && !value.as<ops::ScatterNd>() && !value.as<ir::Scatter>()) return std::nullopt;
  Value target = value.operand(0);
  if (const auto* view = target.as<ir::View>(); view != nullptr && view->padding) target = target.operand(0);
  const auto* input = target.as<ir::Input>();
  return input != nullptr ? std::optional<size_t>(input->position) : std::nullopt;
}

// Indices into the first `length` positions, as indices into any longer axis. The arithmetic precedes their broadcast.
Value from_start(Value indices, Dim length) {
  if (const auto* view = indices.as<ir::View>(); view != nullptr && !view->padding)
    return ir::view(from_start(indices.operand(0), length), view->map, view->shape);
  const Value wide = cast(indices, int64);
  const Value count = size_value(indices.graph(), length);
  return min(max(select(map(ir::ScalarOp::less, {wide, 0.0}), wide + count, wide), 0.0), count - 1.0);
}

// One carried input.
class Past {
 public:
  Past(Value buffer, int axis, Dim length, DataType type)
      : buffer_(buffer), axis_(axis), length_(length), type_(type), value_(in_use(buffer, length)) {}

  Value value() const { return value_; }
  Value buffer() const { return buffer_; }
  Dim length() const { return length_; }
  Dim length_of(Value value) const { return axis_ != Carry::none && axis_ < value.rank() ? value.size(axis_) : 0; }

  // What the model sees of a buffer.
  Value in_use(Value buffer, Dim length) const {
    return cast(axis_ == Carry::none ? buffer : slice(buffer, axis_, 0, length), type_);
  }

  // Exporters that merge two decoders give an empty constant for a cache that has not changed.
  bool is_kept_by(Value present) const {
    return present == value_ || (present.is_constant() && same(product(present.shape()), 0));
  }

  // The buffer that holds `present`, if that appends to this or scatters into it.
  Value updated_to(Value present) const {
    const Value update = as_primitive(present);
    if (const auto* concat = update.as<ir::Concat>())
      return concat->axis == axis_ && update.operand(0) == value_ ? appended(update) : Value();
    return update.as<ir::Scatter>() != nullptr ? scattered(update) : Value();
  }

 private:
  // The stream makes room before it runs, so this pads nothing then. It keeps the trace valid at any size.
  Value with_room_for(Dim length) const {
    ir::Shape after(buffer_.rank());
    after[axis_] = max(length - buffer_.size(axis_), 0);
    return pad(buffer_, ir::Shape(buffer_.rank()), after, Scalar::from_integer(buffer_.type(), 0));
  }

  Value appended(Value concat) const {
    const std::vector<Value>& parts = concat.node().operands;
    const Value news = cast(ir::concat({parts.begin() + 1, parts.end()}, axis_), buffer_.type());
    const Value places = iota(news.graph(), {news.size(axis_)}, 0) + size_value(news.graph(), length_);
    return ir::apply(ops::ScatterElements{axis_, true},
                     {with_room_for(concat.size(axis_)), broadcast(places, news.shape(), {axis_}), news});
  }

  // Whether it is this with zeros after its end.
  bool is_extended_by(Value target) const {
    const auto* view = target.as<ir::View>();
    if (view == nullptr || !view->padding || view->padding->real() != 0 || target.operand(0) != value_) return false;
    if (axis_ == Carry::none || target.rank() != value_.rank()) return false;
    for (int axis = 0; axis < target.rank(); ++axis) {
      if (view->map[axis].bare_loop() != axis || (axis != axis_ && !same(target.size(axis), value_.size(axis))))
        return false;
    }
    return static_cast<bool>(target.size(axis_) >= length_);
  }

  Value scattered(Value scatter) const {
    std::vector<Value> operands = scatter.node().operands;
    const Value target = operands[0] == value_ ? value_ : as_primitive(operands[0]);
    if (target != value_ && !is_extended_by(target)) return {};
    const bool is_full =
        axis_ == Carry::none || (target == value_ && static_cast<bool>(buffer_.size(axis_) == length_));
    operands[0] = is_full ? buffer_ : with_room_for(target.size(axis_));
    operands[1] = cast(operands[1], buffer_.type());
    const ir::Scatter& options = *scatter.as<ir::Scatter>();
    if (!is_full && options.address[axis_].kind == ir::AxisSource::Kind::indices) {
      Value& indices = operands[2 + options.address[axis_].number];
      if (indices.type() == uint64) return {};
      indices = from_start(indices, target.size(axis_));
    }
    return ir::apply(options, std::move(operands));
  }

  Value buffer_;
  int axis_;
  Dim length_;
  DataType type_;
  Value value_;
};

// Sizes of one name, in the caches of a model's layers, are nearly always equal. A guard says so, and then all layers
// share their positions, their masks and their arithmetic on the tape.
class NamedSizes {
 public:
  void join(const Port& port, size_t axis, Dim size) {
    if (!port.shape || size.is_static()) return;
    const Dim first = firsts_.try_emplace({(*port.shape)[axis].name, axis}, size).first->second;
    (size == first).as_dim().force();
  }

 private:
  std::map<std::pair<std::string_view, size_t>, Dim> firsts_;
};

void join_sizes(const ir::Source& source, std::span<const size_t> pasts, const ir::Graph& graph) {
  NamedSizes sizes;
  for (const size_t position : pasts) {
    const ir::Shape& shape = graph.inputs()[position].shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) sizes.join(source.inputs()[position], axis, shape[axis]);
  }
}

std::vector<Past> pasts_of(const ir::Source& source, const Carrying& carrying, std::span<const Dim> lengths,
                           ir::Graph& graph) {
  std::vector<Past> pasts;
  NamedSizes sizes;
  auto next = lengths.begin();
  for (const Carry& carry : carrying.carries) {
    const Port& port = source.inputs()[carry.input];
    const Dim length = carry.length_axis != Carry::none ? *next++ : 0;
    if (carry.length_axis != Carry::none) sizes.join(port, carry.length_axis, length);
    graph.set_label(port.name);
    pasts.emplace_back(graph.inputs()[carry.input], carry.length_axis, length, port.data_type);
  }
  graph.set_label("");
  return pasts;
}

// A host op may have been run already to find sizes, and must go on seeing the same numbers.
std::unordered_set<const ir::Node*> before_host_ops(const ir::Graph& graph) {
  std::vector<Value> roots;
  for (int id = 0; id < graph.node_count(); ++id) {
    if (graph.node(id).is_host_op()) std::ranges::copy(graph.node(id).operands, std::back_inserter(roots));
  }
  const std::vector<const ir::Node*> nodes = ir::schedule(roots);
  return {nodes.begin(), nodes.end()};
}

Value last_position(Value output, const Port& port) {
  if (output.rank() < 2) {
    fail(ErrorKind::invalid_argument, "output {} is {}, but last_only needs an axis 1", quote(port.name),
         output.tensor_type());
  }
  return output.size(1) > 0 ? slice(output, 1, output.size(1) - 1, 1) : output;
}

}  // namespace

std::vector<Update> trace_with_updates(const ir::Source& source, const Carrying& carrying, std::span<const Dim> lengths,
                                       ir::Graph& graph) {
  const std::vector<std::optional<size_t>> usuals = usual_inputs(source);
  std::vector<size_t> paired;
  for (const Carry& carry : carrying.carries) paired.push_back(carry.input);
  for (const std::optional<size_t> usual : usuals) {
    if (usual) paired.push_back(*usual);
  }
  join_sizes(source, paired, graph);
  const std::vector<Past> pasts = pasts_of(source, carrying, lengths, graph);
  std::vector<Value> inputs = graph.inputs();
  for (size_t number = 0; number < pasts.size(); ++number)
    inputs[carrying.carries[number].input] = pasts[number].value();
  std::vector<Value> outputs = source.trace(graph, inputs);

  std::vector<Update> updates;
  for (const std::optional<size_t> usual : usuals) {
    const std::optional<size_t> scattered = scattered_input(outputs[updates.size()]);
    updates.push_back({scattered ? scattered : usual});
  }
  for (const size_t output : carrying.last_only)
    outputs[output] = last_position(outputs[output], source.outputs()[output]);

  const std::unordered_set<const ir::Node*> fixed = pasts.empty() ? decltype(fixed)() : before_host_ops(graph);
  ir::ValueTable<Value> presents;
  for (size_t number = 0; number < pasts.size(); ++number) {
    const Carry& carry = carrying.carries[number];
    const Past& past = pasts[number];
    Value& output = outputs[carry.output];
    Update& update = updates[carry.output] = {carry.input, true, past.length_of(output)};
    graph.set_label(output.node().label);
    if (past.is_kept_by(output)) {
      update.length = past.length();
      output = past.buffer();
    } else if (const Value next = fixed.contains(&output.node()) ? Value() : past.updated_to(output)) {
      presents.set(output, past.in_use(next, update.length));
      output = next;
    } else {
      update.keeps_buffer = false;
      output = cast(output, carry.stored);
    }
  }
  graph.set_label("");
  graph.set_outputs(std::move(outputs));
  const ir::Rule read_buffers{"read_buffers", [&](Value value, const ir::Uses&) { return presents.at(value); }};
  if (!pasts.empty()) ir::rewrite(graph, {&read_buffers, 1});
  return updates;
}

}  // namespace weft::runtime
