#include "backends/onnxruntime/tensorrt_limits.h"

#include <algorithm>

#include "backends/vendor/limits.h"
#include "export/windows.h"
#include "ir/primitives.h"

namespace weft::onnxruntime {
namespace {

// Whether `value` is a constant whose every element passes `test`.
bool is_always(ir::Value value, bool (*test)(double)) {
  while (value.node().name() == "reshape" || value.node().name() == "expand" || value.as<ir::View>() != nullptr) {
    if (const auto* view = value.as<ir::View>(); view != nullptr && view->padding) return false;
    value = value.operand(0);
  }
  const auto* literal = value.as<ir::Literal>();
  if (literal == nullptr) return false;
  for (int64_t index = 0; index < literal->data.descriptor().element_count(); ++index) {
    if (!test(literal->data.element(index).real())) return false;
  }
  return true;
}

bool is_quantization(std::string_view name) { return name == "quantizeLinear" || name == "dequantizeLinear"; }

bool is_symmetric_int8(ir::Value scale, ir::Value zero_point) {
  return zero_point.type() == int8 && is_always(scale, [](double x) { return x > 0; }) &&
         is_always(zero_point, [](double x) { return x == 0; });
}

}  // namespace

void restrict_to_tensorrt(SupportLimits& limits) {
  vendor::remove_types(limits, {uint32, uint64, int4, uint4});
  // It takes uint8 only beside a cast, which is how truth values are written, and int8 only as a quantised type.
  for (OperatorLimits& entry : limits.operators) {
    const TypeSet lacking = is_quantization(entry.name) ? TypeSet{uint8} : TypeSet{uint8, int8};
    const auto narrow = [&](OperandLimits& operand) {
      if (entry.name != "cast" && operand.data_types.size() > 1) vendor::remove_types(operand, lacking);
    };
    std::ranges::for_each(entry.operands, narrow);
    narrow(entry.output);
  }
}

bool tensorrt_takes(const ir::Node& node) {
  const std::string_view name = node.name();
  if (is_quantization(name)) return is_symmetric_int8(node.operands[1], node.operands[2]);
  if (name == "argMin" || name == "argMax") return node.operands[0].rank() > 1;
  return node.as<ops::Pool2d>() == nullptr ||
         std::ranges::all_of(exporter::window_of(node), [](const ops::Slide& slide) { return slide.dilation == 1; });
}

}  // namespace weft::onnxruntime
