#include "formats/tflite/writing/emitter.h"

#include <algorithm>

#include "base/error.h"
#include "export/emit.h"
#include "formats/tflite/writer.h"
#include "ir/primitives.h"
#include "ir/tape.h"

namespace weft::tflite::emitting {

using ir::Value;

Sizes sizes_of(Value value) { return ir::Sizes()(value.shape()); }

DataType carried_as(DataType type) {
  wire_type(port_type(type));
  if (type == boolean) return boolean;
  return is_float(type) ? float32 : (type == int64 || type == uint32 ? int64 : int32);
}

void Emitter::input(Value value, const std::string& name) {
  const Handle given = ModelBuilder::input(name, port_type(value.type()), sizes_of(value), scale_of(value));
  define(value, is_scaled(value) ? given : cast(given, carried_as(value.type())));
}

// Each output has a tensor of its own, which an operator writes. LiteRT would fold the reshape of a constant, and then
// leave the caller's buffer unwritten.
void Emitter::output(Value value, const std::string& name) {
  const Handle result = held(value);
  const DataType type = port_type(value.type());
  const bool is_scalar = result.shape.empty();
  ModelBuilder::output(name, type != result.type || is_scalar || !result.varies
                                 ? apply(Builtin::CAST, {result}, type, result.shape)
                                 : apply(Builtin::RESHAPE, {result, list(result.shape)}, type, result.shape));
}

void Emitter::stand_in(Value value) { define(value, {0, float32, sizes_of(value)}); }

Handle Emitter::tensor(Value value) {
  const auto* literal = value.as<ir::Literal>();
  if (literal != nullptr && !tensors_.contains(value)) {
    const bool is_number = literal->data.descriptor().element_count() == 1;
    define(value, is_number ? number(literal->data.element(0), sizes_of(value))
                            : cast(constant(literal->data, sizes_of(value)), carried_as(value.type())));
  }
  return cast(tensors_.at(value), carried_as(value.type()));
}

// Bytes with another scale than their reader's are multiplied by a number that changes none of them. Likewise, one is
// added for another zero point.
Handle Emitter::bytes(Value value, const Quantization& wanted) {
  if (const auto* literal = value.as<ir::Literal>()) return constant(literal->data, sizes_of(value), wanted);
  Handle x = tensors_.at(value);
  if (x.quantization.scales.empty()) return apply(Builtin::CAST, {x}, value.type(), x.shape, {}, wanted);
  const float scale = wanted.scales[0];
  const int64_t zero = x.quantization.zero_points[0];
  const auto unit = [&](float real) {
    const int64_t middle = x.type == uint8 ? 128 : 0;
    return constant(Constant::scalar(Scalar::from_integer(x.type, middle + (real < 0 ? -1 : 1))), {},
                    {{std::abs(real)}, {middle}});
  };
  if (x.quantization.scales[0] != scale)
    x = apply(Builtin::MUL, {x, unit(scale / x.quantization.scales[0])}, x.type, x.shape, {},
              Quantization{{scale}, {zero}});
  if (x.quantization != wanted)
    x = apply(Builtin::ADD, {x, unit(static_cast<float>(zero - wanted.zero_points[0]) * scale)}, x.type, x.shape, {},
              wanted);
  return x;
}

Handle Emitter::number_like(const Handle& x, Scalar value) {
  return x.quantization.scales.empty() ? number(value)
                                       : constant(Constant::scalar(value.cast(x.type)), {}, x.quantization);
}

Handle Emitter::number(Scalar value, const Sizes& shape) {
  return constant(Constant::generate({carried_as(value.type()), shape}, [&](int64_t) { return value; }), shape);
}

Handle Emitter::list(const Sizes& entries, const std::optional<Sizes>& shape) {
  std::vector<int32_t> fields;
  for (const int64_t entry : entries) fields.push_back(exporter::checked_cast<int32_t>(entry, "a size or a step"));
  const Sizes length{std::ssize(entries)};
  return constant(Constant::copy_of({int32, length}, std::as_bytes(std::span(fields))), shape.value_or(length));
}

Handle Emitter::finish(Value result, Builtin code, const std::vector<Handle>& inputs, Options options) {
  const bool keeps_bytes = is_scaled(result) && !inputs[0].quantization.scales.empty();
  return apply(code, inputs, keeps_bytes ? result.type() : carried_as(result.type()), sizes_of(result),
               std::move(options));
}

Handle Emitter::cast(const Handle& x, DataType type) {
  return x.type == type ? x : apply(Builtin::CAST, {x}, type, x.shape);
}

Handle Emitter::reshape(const Handle& x, const Sizes& shape) {
  if (x.shape == shape) return x;
  // With no second input, and no options, the new shape is a scalar's.
  return apply(Builtin::RESHAPE, shape.empty() ? std::vector{x} : std::vector{x, list(shape)}, x.type, shape);
}

Handle Emitter::pad(const Handle& x, const Sizes& amounts, Scalar value) {
  Sizes shape = x.shape;
  for (size_t entry = 0; entry < amounts.size(); ++entry) shape[entry / 2] += amounts[entry];
  if (x.shape == shape) return x;
  const Handle sides = list(amounts, Sizes{std::ssize(shape), 2});
  const bool is_zero_point =
      !x.quantization.scales.empty() && value.real() == static_cast<double>(x.quantization.zero_points[0]);
  return is_zero_point ? apply(Builtin::PAD, {x, sides}, x.type, shape)
                       : apply(Builtin::PADV2, {x, sides, number_like(x, value)}, x.type, shape);
}

}  // namespace weft::tflite::emitting
