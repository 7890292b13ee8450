// Casts, and operators that pass their input on.
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/quantized.h"
#include "formats/onnx/schema.h"
#include "ops/host/elements.h"

namespace weft::onnx {
namespace {

// What a float out of range gives is undefined. ONNX's reference gives 0.
Value to_four_bits(Value x, DataType type) {
  const Value fits = both(is_at_most(Scalar::lowest(type), x), is_at_most(x, Scalar::highest(type)));
  return cast(select(fits, x, 0.0), type);
}

Value cast_to(Call& call, DataType type) {
  call.ignore("round_mode");  // It concerns only float8e8m0, which is refused by type.
  const bool saturates = call.flag("saturate", true) && float8_types.contains(type);
  if (bit_width(type) == 4 && is_float(call.input(0).type())) return to_four_bits(widened(call.input(0)), type);
  return saturates ? saturated(call.input(0), type) : cast(call.input(0), type);
}

Results import_cast(Call& call) { return cast_to(call, data_type(call.required<int64_t>("to"))); }
Results cast_like(Call& call) { return cast_to(call, call.input(1).type()); }
Results identity(Call& call) { return call.any_input(0) ? call.any_input(0) : call.input(0); }

Results bit_cast(Call& call) {
  const Value x = call.input(0);
  const DataType type = data_type(call.required<int64_t>("to"));
  check(bit_width(type) == bit_width(x.type()), "{} and {} differ in width", x.type(), type);
  return is_float(type) || is_float(x.type()) ? ops::host::reinterpret(x, type) : cast(x, type);
}

Results dropout(Call& call) {
  const Value x = call.input(0);
  call.ignore("seed");
  call.ignore("ratio");
  const auto is_zero = [&](int position) {
    call.scalar_input(position);
    return call.contents(position)[0].force().real() == 0;
  };
  const bool has_ratio = static_cast<bool>(call.optional_input(1));
  if (call.optional_input(2) && !is_zero(2) && !(has_ratio && is_zero(1))) {
    fail(ErrorKind::unsupported, "training is not supported; training_mode must be false");
  }
  return {x, fill(call.graph(), Scalar::from_integer(call.opset() < 10 ? x.type() : boolean, 1), x.shape())};
}

}  // namespace

Family conversion_importers() {
  return {
      {"BitCast", bit_cast}, {"Cast", import_cast},  {"CastLike", cast_like},
      {"Dropout", dropout},  {"Identity", identity},
  };
}

}  // namespace weft::onnx
