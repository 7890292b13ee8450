#include "formats/onnx/writing/emitter.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "export/basic.h"
#include "export/folding.h"
#include "export/trace.h"
#include "formats/onnx/schema.h"
#include "ir/build.h"
#include "ir/primitives.h"
#include "ir/tape.h"

namespace weft::onnx {

using ir::Dim;
using ir::TapeOp;
using ir::Value;

bool is_packed_literal(Value value) {
  const auto* basic = value.as<exporter::Basic>();
  if (basic == nullptr || bit_width(value.type()) != 4) return false;
  const auto* pointwise = std::get_if<exporter::Pointwise>(&basic->kind);
  return pointwise != nullptr && pointwise->op == ir::ScalarOp::cast && value.operand(0).as<ir::Literal>() != nullptr &&
         !is_float(value.operand(0).type());
}

Emitter::Emitter(ir::Operands inputs, const exporter::Interface& interface, bool is_given_sizes)
    : ModelBuilder(interface), is_given_sizes_(is_given_sizes) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Value value = inputs[position];
    const Tensor given = input(interface.inputs[position]);
    if (bit_width(value.type()) == 4) require_opset_21();
    define(value, carried_as(value.type()) == value.type() ? given : cast(given, carried_as(value.type())));
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (const std::optional<int> slot = ir::Tape::slot(value.size(axis))) measures_.try_emplace(*slot, given, axis);
    }
  }
}

Tensor Emitter::tensor(Value value) {
  if (!value) return {};
  Tensor& known = tensors_[value];
  if (const auto* literal = value.as<ir::Literal>(); literal != nullptr && !known) known = constant(literal->data);
  if (!known && is_packed_literal(value)) known = cast(packed(value, value.shape()), carried_as(value.type()));
  return known;
}

Tensor Emitter::packed(Value value, const ir::Shape& shape) {
  return constant(
      exporter::fold(ir::cast(value.operand(0), value.type())).reinterpreted({value.type(), ir::Sizes()(shape)}));
}

std::vector<Tensor> Emitter::tensors(ir::Operands values) {
  std::vector<Tensor> all;
  for (const Value value : values) all.push_back(tensor(value));
  return all;
}

Tensor Emitter::scalar(Scalar number) { return constant(Constant::scalar(number.cast(carried_as(number.type())))); }

Tensor Emitter::integers(const std::vector<int64_t>& list) {
  return constant(Constant::copy_of({int64, {std::ssize(list)}}, std::as_bytes(std::span(list))));
}

Tensor Emitter::sizes(const ir::Shape& shape) {
  std::vector<int64_t> examples;
  std::ranges::transform(shape, std::back_inserter(examples), &Dim::example);
  if (is_static(shape)) return integers(examples);
  std::vector<Tensor> parts;
  for (const Dim dim : shape) parts.push_back(size(dim));
  return parts.size() == 1 ? parts[0] : node("Concat", std::move(parts), {{"axis", 0}});
}

Tensor Emitter::cast(Tensor source, DataType type) {
  std::vector<NodeAttribute> attributes{{"to", type_code(type)}};
  if (float8_types.contains(type)) attributes.push_back({"saturate", 0});
  return node("Cast", {source}, std::move(attributes));
}

Tensor Emitter::reshape(Value source, const ir::Shape& shape) {
  if (same(source.shape(), shape)) return tensor(source);
  const auto* literal = source.as<ir::Literal>();
  if (literal != nullptr && is_static(shape)) {
    OperandDescriptor descriptor{source.type()};
    std::ranges::transform(shape, std::back_inserter(descriptor.shape), &Dim::example);
    return constant(literal->data.reinterpreted(std::move(descriptor)));
  }
  ir::Shape stated = shape;
  const auto is_dynamic = [](Dim dim) { return !dim.is_static(); };
  const bool has_zero = std::ranges::any_of(shape, [](Dim dim) { return same(dim, 0); });
  if (!has_zero && std::ranges::count_if(shape, is_dynamic) == 1) std::ranges::replace_if(stated, is_dynamic, Dim(-1));
  if (!has_zero && is_static(stated)) return node("Reshape", {tensor(source), sizes(stated)});
  return node("Reshape", {tensor(source), sizes(stated)}, {{"allowzero", 1}});
}

Tensor Emitter::size(Dim dim) {
  if (dim.is_static()) return integers({dim.example()});
  const int slot = *ir::Tape::slot(dim);
  const auto is_known = [&](int other) { return sizes_.contains(other); };
  if (is_given_sizes_ && !is_known(slot)) sizes_[slot] = size_input(given_sizes_.emplace_back("", dim).name);
  for (const auto& [number, part] : exporter::sizes_behind({dim}, is_known)) sizes_.emplace(number, compute(part));
  return sizes_.at(slot);
}

// What the tape holds as the bits of a double is a tensor of doubles here.
Tensor Emitter::compute(Dim dim) {
  const ir::Tape::Formula formula = ir::Tape::formula(dim);
  const auto at = [&](int number) { return size(formula.arguments[number]); };
  const auto real = [&](int number) {
    const Dim bits = formula.arguments[number];
    return bits.is_static() ? scalar(Scalar::from_real(float64, std::bit_cast<double>(bits.example()))) : size(bits);
  };
  // clang-format off
  switch (formula.op) {
    case TapeOp::parameter: {
      const auto [input, axis] = measures_.at(*ir::Tape::slot(dim));
      return node("Shape", {input}, {{"start", axis}, {"end", axis + 1}});
    }
    case TapeOp::add: return node("Add", {at(0), at(1)});
    case TapeOp::subtract: return node("Sub", {at(0), at(1)});
    case TapeOp::multiply: return node("Mul", {at(0), at(1)});
    case TapeOp::divide: return node("Div", {node("Sub", {at(0), node("Mod", {at(0), at(1)})}), at(1)});
    case TapeOp::remainder: return node("Mod", {at(0), at(1)});
    case TapeOp::min: return node("Min", {at(0), at(1)});
    case TapeOp::max: return node("Max", {at(0), at(1)});
    case TapeOp::equal: return cast(node("Equal", {at(0), at(1)}), int64);
    case TapeOp::less: return cast(node("Less", {at(0), at(1)}), int64);
    case TapeOp::select: return node("Where", {node("Equal", {at(0), size(0)}), at(2), at(1)});
    case TapeOp::to_real: return cast(at(0), float64);
    case TapeOp::real_add: return node("Add", {real(0), real(1)});
    case TapeOp::real_subtract: return node("Sub", {real(0), real(1)});
    case TapeOp::real_multiply: return node("Mul", {real(0), real(1)});
    case TapeOp::real_divide: return node("Div", {real(0), real(1)});
    case TapeOp::real_remainder: return node("Mod", {real(0), real(1)}, {{"fmod", int64_t{1}}});
    case TapeOp::real_power: return node("Pow", {real(0), real(1)});
    case TapeOp::real_sqrt: return node("Sqrt", {real(0)});
    case TapeOp::real_exp: return node("Exp", {real(0)});
    case TapeOp::real_log: return node("Log", {real(0)});
    case TapeOp::real_round_even: return node("Round", {real(0)});
    case TapeOp::real_select: return node("Where", {node("Equal", {at(0), size(0)}), real(2), real(1)});
    case TapeOp::real_equal: return cast(node("Equal", {real(0), real(1)}), int64);
    case TapeOp::real_less: return cast(node("Less", {real(0), real(1)}), int64);
    case TapeOp::real_to_float32: return cast(cast(real(0), float32), float64);
    case TapeOp::real_floor: return cast(node("Floor", {real(0)}), int64);
    default: fail(ErrorKind::internal, "internal error: a dynamic dimension has no formula");
  }
  // clang-format on
}

}  // namespace weft::onnx
