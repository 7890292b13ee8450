#include "formats/tosa/writing/emitter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/tosa/writer.h"
#include "ir/primitives.h"

namespace weft::tosa::emitting {
namespace {

using ir::Value;

const std::map<DataType, DType>& wire_types() {
  static const std::map<DataType, DType> types{
      {boolean, DType::boolean},    {int8, DType::int8},    {int16, DType::int16},   {int32, DType::int32},
      {float32, DType::fp32},       {float16, DType::fp16}, {bfloat16, DType::bf16}, {float8_e4m3fn, DType::fp8e4m3},
      {float8_e5m2, DType::fp8e5m2}};
  return types;
}

DataType stored_as(DataType type) { return carried_as(port_type(type)); }

Declaration declare(const Handle& handle) {
  const auto fits = [](int64_t size) { return size > 0 && std::in_range<int32_t>(size); };
  if (!std::ranges::all_of(handle.shape, fits)) {
    fail(ErrorKind::unsupported, "TOSA's sizes are from 1 to 2^31 - 1, but a tensor's are {}", handle.shape);
  }
  return {handle.name, wire_types().at(handle.type), {handle.shape.begin(), handle.shape.end()}};
}

// An int64 saturates, as fit_into_int32 expects.
Scalar as_stored(Scalar value) {
  if (value.type() != int64) return value.cast(carried_as(value.type()));
  return Scalar::from_real(int32, value.real());
}

}  // namespace

DataType carried_as(DataType type) {
  if (bit_width(type) == 4) return int8;
  if (TypeSet{uint8, uint16, int64}.contains(type)) return int32;
  if (!wire_types().contains(type)) fail(ErrorKind::unsupported, "TOSA has no type {}", type);
  return type;
}

Sizes sizes_of(const ir::Shape& shape) { return ir::Sizes()(shape); }

Emitter::Emitter(const exporter::Interface& interface) {
  for (const Port& port : interface.inputs) input_names_.push_back(names_.take(port.name));
  for (const std::string& name : interface.outputs) names_.take(name);
}

void Emitter::input(Value value, const std::string& name) {
  const Handle given{name, stored_as(value.type()), sizes_of(value.shape())};
  builder_.input(declare(given));
  define(value, given.type == carried_as(value.type()) ? given : wrap(given, value.type()));
}

void Emitter::output(Value value, const std::string& name) {
  Handle result = cast(handle(value), stored_as(value.type()));
  const std::string source = std::exchange(result.name, name);
  if (source != name) {
    if (std::ranges::count(input_names_, name) > 0) {
      fail(ErrorKind::unsupported, "an input has the same name, and TOSA has one set of names for both");
    }
    builder_.add(kind::Identity{}, {source}, {declare(result)});
  }
  builder_.output(name);
}

void Emitter::stand_in(Value value) {
  Handle refused{names_.take("refused"), wire_types().contains(value.type()) ? value.type() : int32,
                 sizes_of(value.shape())};
  builder_.input({refused.name, wire_types().at(refused.type)});
  define(value, std::move(refused));
}

Handle Emitter::handle(Value value, const Sizes& shape) {
  const auto* literal = value.as<ir::Literal>();
  if (literal == nullptr) return reshape(handles_.at(value), shape);
  if (literal->data.descriptor().element_count() == 1) return number(literal->data.element(0), shape.size());
  const std::pair key(literal->data.id(), shape);
  if (!constants_.contains(key)) constants_.emplace(key, constant(literal->data, shape));
  return constants_.at(key);
}

Handle Emitter::constant(const Constant& data, const Sizes& shape) {
  const DataType type = data.descriptor().data_type;
  if (type == int64) {
    const auto saturated = [&](int64_t index) { return as_stored(data.element(index)); };
    return constant(Constant::generate({int32, shape}, saturated), shape);
  }
  const Handle stored{names_.take(label_ + "/constant"), stored_as(type), shape};
  Declaration declaration = declare(stored);
  declaration.data = data.bytes();
  builder_.constant(declaration);
  return stored.type == type ? stored : wrap(stored, type);
}

Handle Emitter::number(Scalar value, size_t rank) {
  value = as_stored(value);
  const std::string key = format("{} {} {}", value.type(), value.integer(), rank);
  if (!numbers_.contains(key)) numbers_.emplace(key, constant(Constant::scalar(value), Sizes(rank, 1)));
  return numbers_.at(key);
}

Handle Emitter::list(const Sizes& sizes) {
  if (!lists_.contains(sizes)) lists_.emplace(sizes, Handle{builder_.shape(names_.take("shape"), sizes), int64, {}});
  return lists_.at(sizes);
}

Handle Emitter::apply(const OperatorKind& kind, const std::vector<Handle>& inputs, DataType type, const Sizes& shape) {
  std::vector<std::string> names;
  for (const Handle& input : inputs) names.push_back(input.name);
  Handle result{names_.take(label_), type, shape};
  builder_.add(kind, names, {declare(result)});
  return result;
}

Handle Emitter::cast(const Handle& x, DataType type) {
  if (x.type == type) return x;
  if (x.type == boolean && is_float(type)) return cast(cast(x, int8), type);
  const bool is_rare = is_narrow_float(type) && (is_narrow_float(x.type) || float8_types.contains(type));
  return apply(kind::Cast{}, {is_rare ? cast(x, float32) : x}, type, x.shape);
}

Handle Emitter::wrap(const Handle& x, DataType type) {
  Handle held = cast(x, carried_as(type));
  const size_t rank = x.shape.size();
  if (unsigned_types.contains(type)) return apply(kind::BitwiseAnd{}, {held, number(Scalar::highest(type), rank)});
  if (type != int4) return held;
  const Handle four = number(Scalar::from_integer(int8, 4), rank);
  return apply(kind::ArithmeticRightShift{}, {apply(kind::LogicalLeftShift{}, {held, four}), four});
}

Handle Emitter::reshape(const Handle& x, const Sizes& shape) {
  return x.shape == shape ? x : apply(kind::Reshape{}, {x, list(shape)}, x.type, shape);
}

Handle Emitter::slice(const Handle& x, const Sizes& starts, const Sizes& shape) {
  return x.shape == shape ? x : apply(kind::Slice{}, {x, list(starts), list(shape)}, x.type, shape);
}

Handle Emitter::pad(const Handle& x, const Sizes& amounts, Scalar value) {
  Sizes shape = x.shape;
  for (size_t entry = 0; entry < amounts.size(); ++entry) shape[entry / 2] += amounts[entry];
  return x.shape == shape ? x : apply(kind::Pad{}, {x, list(amounts), number(value)}, x.type, shape);
}

}  // namespace weft::tosa::emitting
