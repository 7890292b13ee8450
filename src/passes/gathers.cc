#include "passes/gathers.h"

#include "ir/build.h"
#include "ir/loop_roles.h"

namespace weft::passes {
namespace {

using ir::AxisSource;
using ir::Value;

// Whether each axis is either indexed, or stays as it is.
bool keeps_axes(Value value) {
  const auto* gather = value.as<ir::Gather>();
  if (gather == nullptr || std::ssize(gather->address) != value.rank()) return false;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const auto [kind, number] = gather->address[axis];
    if (kind == AxisSource::Kind::loop && (number != axis || !same(value.size(axis), value.operand(0).size(axis))))
      return false;
  }
  return true;
}

Value join(Value value, const ir::Uses& uses) {
  if (!keeps_axes(value) || value.node().operands.size() != 2) return {};
  const Value first = value.operand(0);
  if (!keeps_axes(first) || !uses.is_single(first) || first.node().operands.size() > 3) return {};
  ir::Gather both = *first.as<ir::Gather>();
  std::vector<Value> operands = first.node().operands;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (value.as<ir::Gather>()->address[axis].kind == AxisSource::Kind::loop) continue;
    if (both.address[axis].kind != AxisSource::Kind::loop || !(value.size(axis) <= first.size(axis)).is_certain())
      return {};
    for (const Value indices : std::span(operands).subspan(1)) {
      const auto* view = indices.as<ir::View>();
      if (view == nullptr || view->padding || mentions(view->map, axis)) return {};
    }
    both.address[axis] = {AxisSource::Kind::indices, static_cast<int>(operands.size()) - 1};
  }
  for (Value& indices : std::span(operands).subspan(1)) {
    if (const auto* repeated = indices.as<ir::View>(); repeated != nullptr && !repeated->padding)
      indices = view(indices.operand(0), repeated->map, value.shape());
  }
  operands.push_back(value.operand(1));
  return ir::apply(std::move(both), std::move(operands));
}

}  // namespace

const ir::Rule join_gathers{"join_gathers", join};

}  // namespace weft::passes
