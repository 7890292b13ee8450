#include "backends/gpu/plan.h"

#include <algorithm>

namespace weft::gpu {
namespace {

template <class SomeStep, class Visit>
void for_each_formula(SomeStep& step, const Visit& visit) {
  for (auto& term : step.terms) visit(term);
  visit(step.epilogue);
}

bool is_static(const Formula& formula) {
  const auto has_static_extent = [](const Read& read) { return read.extent.value_or(0).is_static(); };
  return std::ranges::all_of(formula.expression.instructions(), &ir::Dim::is_static, &ir::Instruction::size) &&
         std::ranges::all_of(formula.reads, has_static_extent);
}

}  // namespace

std::vector<int> Step::loops_with(Role role) const {
  std::vector<int> found = plan::row_major(static_cast<int>(loops.size()));
  std::erase_if(found, [&](int loop) { return roles[loop] != role; });
  return found;
}

std::vector<int> Step::kept_loops() const {
  std::vector<int> found = plan::row_major(static_cast<int>(loops.size()));
  std::erase_if(found, [&](int loop) { return roles[loop] == Role::reduced; });
  return found;
}

std::vector<const Place*> Step::places() const {
  std::vector<const Place*> all;
  for_each_formula(*this, [&](const Formula& formula) {
    for (const Read& read : formula.reads) all.push_back(&read.place);
  });
  all.push_back(&result);
  return all;
}

bool Step::is_static() const {
  return ir::is_static(loops) && std::ranges::all_of(places(), &Place::is_static) && gpu::is_static(epilogue) &&
         std::ranges::all_of(terms, gpu::is_static);
}

std::string_view Step::name() const {
  if (terms.empty()) return "map";
  return std::array{"reduce", "rows", "matmul", "scan", "scatter"}[static_cast<size_t>(kind)];
}

void arrange(Step& step, const Order& order) {
  const std::vector<const Place*> places = step.places();
  const auto continues = [&](int outer, int inner) {
    return std::ranges::all_of(places, [&](const Place* place) {
      return same(place->axes[outer].stride, place->axes[inner].stride * step.loops[inner]);
    });
  };
  std::vector<int> innermost;  // Of the old loops that make up each new one.
  ir::Shape loops;
  std::vector<Role> roles;
  for (const int loop : order) {
    if (same(step.loops[loop], 1)) continue;
    if (loops.empty() || roles.back() != step.roles[loop] || !continues(innermost.back(), loop)) {
      innermost.emplace_back();
      loops.emplace_back(1);
      roles.push_back(step.roles[loop]);
    }
    innermost.back() = loop;
    loops.back() = loops.back() * step.loops[loop];
  }

  const auto rearranged = [&](const Place& place) {
    Place moved{place.storage, place.type, place.offset};
    for (size_t loop = 0; loop < loops.size(); ++loop) {
      const plan::Axis& axis = place.axes[innermost[loop]];
      moved.axes.push_back({loops[loop], axis.stride, axis.pitch});
    }
    return moved;
  };
  for_each_formula(step, [&](Formula& formula) { formula = *move_reads(std::move(formula), loops, rearranged); });
  step.result = rearranged(step.result);
  step.loops = std::move(loops);
  step.roles = std::move(roles);
}

int64_t Extents::count(const Step& step, const std::vector<int>& loops) const {
  int64_t product = 1;
  for (const int loop : loops) product *= (*this)(step.loops[loop]);
  return product;
}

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
