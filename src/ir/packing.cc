#include "ir/packing.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/rewrite.h"

namespace weft::ir {
namespace {

bool is_packed(DataType type) { return bit_width(type) == 4; }
Dim packed_length(const Shape& shape) { return (product(shape) + 1) / 2; }

Value unpack(Value bytes, const TensorType& type) {
  const Shape pairs{bytes.size(0), 2};
  const Value shifts = cast(iota(bytes.graph(), {2}, 0) * 4.0, uint8);
  const Value halves = cast(map(ScalarOp::shift_right, {broadcast(bytes, pairs, {0}), shifts}), type.element);
  return reshape(slice(reshape(halves, {product(pairs)}), 0, 0, product(type.shape)), type.shape);
}

Value pack(Value elements) {
  const Dim count = product(elements.shape());
  const Dim length = packed_length(elements.shape());
  const Value halves = reshape(cast(cast(elements, uint4), uint8), {count});
  const Value pairs = reshape(pad(halves, {0}, {2 * length - count}, Scalar::from_integer(uint8, 0)), {length, 2});
  return take(pairs, 1, 0) + take(pairs, 1, 1) * 16.0;
}

}  // namespace

void pack_edges(Graph& graph) {
  std::vector<Value> outputs = graph.outputs();
  for (Value& output : outputs) output = is_packed(output.type()) ? pack(output) : output;
  graph.set_outputs(std::move(outputs));

  if (std::ranges::none_of(graph.inputs(), is_packed, &Value::type)) return;
  for (int position = 0; position < std::ssize(graph.inputs()); ++position) {
    const Value input = graph.inputs()[position];
    if (is_packed(input.type())) graph.replace_input(position, {uint8, {packed_length(input.shape())}});
  }
  const Rule unpack_input{"unpack_input", [&](Value value, const Uses&) {
                            const auto* input = value.as<Input>();
                            if (input == nullptr || !is_packed(value.type())) return Value();
                            return unpack(graph.inputs()[input->position], value.tensor_type());
                          }};
  rewrite(graph, {&unpack_input, 1});
}

PackedConstant::PackedConstant(const Constant& data)
    : descriptor_(data.descriptor()),
      stored_(is_packed(descriptor_.data_type) ? data.reinterpreted({uint8, {std::ssize(data.bytes())}}) : data) {}

Value PackedConstant::add_to(Graph& graph) const {
  const Value stored = literal(graph, stored_);
  const auto& [type, shape] = descriptor_;
  return is_packed(type) ? unpack(stored, {type, {shape.begin(), shape.end()}}) : stored;
}

}  // namespace weft::ir
