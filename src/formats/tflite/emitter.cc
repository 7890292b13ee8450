#include "formats/tflite/emitter.h"

#include "base/error.h"
#include "export/emit.h"
#include "formats/tflite/writer.h"
#include "ir/primitives.h"
#include "ir/tape.h"

namespace weft::tflite {
namespace {

using ir::Value;

Sizes sizes_of(Value value) { return ir::Sizes()(value.shape()); }

}  // namespace

DataType carried_as(DataType type) {
  type_code(port_type(type));
  if (type == boolean) return boolean;
  return is_float(type) ? float32 : (type == int64 || type == uint32 ? int64 : int32);
}

void Emitter::input(Value value, const std::string& name) {
  define(value, cast(ModelBuilder::input(name, port_type(value.type()), sizes_of(value)), carried_as(value.type())));
}

// Each output has a tensor of its own, which an operator writes. LiteRT would fold the reshape of a constant, and then
// leave the caller's buffer unwritten.
void Emitter::output(Value value, const std::string& name) {
  const Tensor result = tensor(value);
  const DataType type = port_type(value.type());
  const bool is_scalar = result.shape.empty();
  ModelBuilder::output(name, type != result.type || is_scalar || !result.varies
                                 ? apply(Builtin::cast, {result}, type, result.shape)
                                 : apply(Builtin::reshape, {result, list(result.shape)}, type, result.shape));
}

void Emitter::stand_in(Value value) { define(value, {0, float32, sizes_of(value)}); }

Tensor Emitter::tensor(Value value) {
  const auto* literal = value.as<ir::Literal>();
  if (literal != nullptr && !tensors_.contains(value)) {
    const bool is_number = literal->data.descriptor().element_count() == 1;
    define(value, is_number ? number(literal->data.element(0), sizes_of(value))
                            : cast(constant(literal->data, sizes_of(value)), carried_as(value.type())));
  }
  return tensors_.at(value);
}

Tensor Emitter::number(Scalar value, const Sizes& shape) {
  const OperandDescriptor descriptor{carried_as(value.type()), shape};
  Memory memory(descriptor.byte_length());
  for (int64_t index = 0; index < descriptor.element_count(); ++index)
    value.cast(descriptor.data_type).store(memory.data(), index);
  return constant({descriptor, std::move(memory)}, shape);
}

Tensor Emitter::list(const Sizes& entries, const std::optional<Sizes>& shape) {
  std::vector<int32_t> fields;
  for (const int64_t entry : entries) fields.push_back(exporter::checked_cast<int32_t>(entry, "a size or a step"));
  const Sizes length{std::ssize(entries)};
  return constant(Constant::copy_of({int32, length}, std::as_bytes(std::span(fields))), shape.value_or(length));
}

Tensor Emitter::finish(Value result, Builtin code, const std::vector<Tensor>& inputs, Options options) {
  return apply(code, inputs, carried_as(result.type()), sizes_of(result), std::move(options));
}

Tensor Emitter::cast(const Tensor& x, DataType type) {
  return x.type == type ? x : apply(Builtin::cast, {x}, type, x.shape);
}

Tensor Emitter::reshape(const Tensor& x, const Sizes& shape) {
  if (x.shape == shape) return x;
  // With no second input, and no options, the new shape is a scalar's.
  return apply(Builtin::reshape, shape.empty() ? std::vector{x} : std::vector{x, list(shape)}, x.type, shape);
}

Tensor Emitter::pad(const Tensor& x, const Sizes& amounts, Scalar value) {
  Sizes shape = x.shape;
  for (size_t entry = 0; entry < amounts.size(); ++entry) shape[entry / 2] += amounts[entry];
  if (x.shape == shape) return x;
  return apply(Builtin::pad_v2, {x, list(amounts, Sizes{std::ssize(shape), 2}), number(value)}, x.type, shape);
}

}  // namespace weft::tflite
