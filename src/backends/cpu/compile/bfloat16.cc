#include "backends/cpu/compile/bfloat16.h"

#include <algorithm>
#include <memory>

#include "backends/cpu/compile/contract_loops.h"
#include "backends/cpu/compile/narrow_contract.h"
#include "backends/cpu/compile/peeling.h"
#include "ir/build.h"
#include "ir/loop_roles.h"

namespace weft::cpu {
namespace {

using ir::Value;
using Casts = std::unordered_map<Value, Value>;

// The cast goes before any movement, where it can join the map that made the tensor.
Value narrowed(Value value, Casts& casts, int depth = 6) {
  if (const auto found = casts.find(value); found != casts.end()) return found->second;
  const auto* view = value.as<ir::View>();
  Value result;
  if (depth > 0 && value.as<ir::Reshape>() != nullptr) {
    result = reshape(narrowed(value.operand(0), casts, depth - 1), value.shape());
  } else if (depth > 0 && view != nullptr && (!view->padding || *view->padding == Scalar::from_real(float32, 0))) {
    const std::optional<Scalar> padding = view->padding ? std::optional(view->padding->cast(bfloat16)) : std::nullopt;
    result = ir::view(narrowed(value.operand(0), casts, depth - 1), view->map, view->shape, padding);
  } else {
    result = cast(value, bfloat16);
  }
  return casts[value] = result;
}

// Winograd's method saves more than the factor of two, on an image of many patches.
bool suits_winograd(const ir::Contract& contract) {
  const ir::Shape& sizes = contract.loops.sizes;
  const std::vector<ir::Window> windows = find_windows(contract.lhs, contract.loops);
  return windows.size() == 2 && std::ranges::all_of(windows, [&](const ir::Window& window) {
           return window.stride == 1 && window.dilation == 1 && same(sizes[window.filter_loop], 3) &&
                  !is_below(sizes[window.image_loop], 12);
         });
}

bool gains(const ir::Contract& contract, bool has_matrix_unit) {
  ir::Dim columns = 1;
  ir::Dim depth = 1;
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    if (loop >= contract.loops.rank) depth = depth * contract.loops.sizes[loop];
    if (loop < contract.loops.rank && !mentions(contract.lhs, loop)) columns = columns * contract.loops.sizes[loop];
  }
  if (has_matrix_unit) return !is_below(columns, 64) && !is_below(depth, 64);
  const bool is_wide = !is_below(columns, 32) && !is_below(depth, 32 * 9);
  return !is_below(columns, 64) && !is_below(depth, 64) && !(is_wide && suits_winograd(contract));
}

}  // namespace

ir::Rule contract_bfloat16(bool has_matrix_unit) {
  return {"contract_bfloat16",
          [has_matrix_unit, casts = std::make_shared<Casts>()](Value value, const ir::Uses&) -> Value {
            const auto* contract = value.as<ir::Contract>();
            if (contract == nullptr || value.type() != float32 || !gains(*contract, has_matrix_unit)) return {};
            if (!value.operand(1).is_constant() || value.operand(0).is_constant()) return {};
            const auto* view = value.operand(0).as<ir::View>();
            if (view != nullptr && view->padding && *view->padding != Scalar::from_real(float32, 0)) return {};
            return ir::apply(NarrowContract{*contract},
                             {narrowed(value.operand(0), *casts), narrowed(value.operand(1), *casts)});
          }};
}

}  // namespace weft::cpu
