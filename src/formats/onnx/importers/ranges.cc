#include "formats/onnx/importers/ranges.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tracer.h"
#include "ir/range_check.h"

namespace weft::onnx {
namespace {

Value checked(Call& call, ir::RangeCheck check, Value value, Value subject) {
  const SymbolicContents::Elements* known = call.tracer().contents().known(subject);
  if (known == nullptr) return ir::apply(std::move(check), {value, subject});
  enforce(check, *known);
  return value;
}

}  // namespace

Value provided(Call& call, Value value, std::string_view noun, Value subject, Dim low, Dim high) {
  return checked(call, {to_string(call.node()), noun, low, high}, value, subject);
}

Value valid_divisor(Call& call, Value divisor) {
  if (is_float(divisor.type())) return divisor;
  return checked(call, ir::RangeCheck::of_division(to_string(call.node())), divisor,
                 map(ScalarOp::not_equal, {divisor, 0.0}));
}

}  // namespace weft::onnx
