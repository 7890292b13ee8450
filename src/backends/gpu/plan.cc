#include "backends/gpu/plan.h"

#include <algorithm>

namespace weft::gpu {

Place PlanBuilder::add_storage(Storage storage, const ir::TensorType& type, const Order& order) {
  storage.bytes = product(type.shape) * static_cast<int64_t>(element_size(type.element));
  plan_.storages.push_back(std::move(storage));
  return plan::dense(static_cast<int>(plan_.storages.size()) - 1, type, order);
}

Place PlanBuilder::port(Storage::Kind kind, int position, const ir::TensorType& type) {
  return add_storage({.kind = kind, .position = position}, type, plan::row_major(static_cast<int>(type.shape.size())));
}

Place PlanBuilder::literal(const Constant& data, const ir::TensorType& type) {
  return add_storage({.kind = Storage::Kind::constant, .data = data}, type,
                     plan::row_major(static_cast<int>(type.shape.size())));
}

bool PlanBuilder::is_constant(const Place& place) const {
  return place.storage == Place::positions || plan_.storages[place.storage].kind == Storage::Kind::constant;
}

void PlanBuilder::add(Step step, const Order& order, bool writes_all) {
  arrange(step, order);
  if (step.label.empty()) step.label = label_;
  Storage& storage = plan_.storages[step.result.storage];
  const auto is_known = [&](const Place* place) { return place == &step.result || is_constant(*place); };
  const bool runs_once = writes_all && storage.kind == Storage::Kind::temporary && step.is_static() &&
                         std::ranges::all_of(step.places(), is_known);
  if (runs_once) storage.kind = Storage::Kind::constant;
  (runs_once ? plan_.setup : plan_.steps).push_back(std::move(step));
}

void PlanBuilder::store(Formula formula, const Place& result, bool writes_all) {
  Step step{.loops = result.shape(), .epilogue = std::move(formula), .result = result};
  step.roles.assign(step.loops.size(), Role::batch);
  add(std::move(step), order_of(result), writes_all);
}

Place PlanBuilder::store(Formula formula, const Order& order) {
  Place result = allocate({formula.type(), formula.shape}, order);
  store(std::move(formula), result, true);
  return result;
}

}  // namespace weft::gpu
