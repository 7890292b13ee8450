#include "backends/gpu/plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/gpu/traits.h"

namespace weft::gpu {
namespace {

template <class SomeStep, class Visit>
void for_each_formula(SomeStep& step, const Visit& visit) {
  for (auto& term : step.terms) visit(term);
  visit(step.epilogue);
}

// Each total's partials are dense over the loops along which it varies, and start at a multiple of any vector.
void lay_out_partials(Step& step) {
  const bool is_attention = step.kind == Step::Kind::attention;
  for (int total = 0; total < (is_attention ? 3 : 1); ++total) {
    ir::Shape shape = step.loops;
    for (size_t loop = 0; loop < shape.size(); ++loop) {
      const Role role = step.roles[loop];
      if (role >= Role::reduced || (is_attention && role == Role::column && total != Step::weighted)) shape[loop] = 1;
    }
    Place& place = step.partials.emplace_back(
        plan::dense(Storage::of_partials, {step.terms[0].type(), shape}, plan::row_major(std::ssize(shape))));
    place.offset = step.partials_stride;
    step.partials_stride = step.partials_stride + divide_up(product(shape), vector_bytes) * vector_bytes;
  }
}

bool can_split(const Step& step) {
  return TypeSet{float32, float64, int32, uint32, int64, uint64}.contains(step.terms[0].type()) &&
         (step.kind == Step::Kind::reduce || step.kind == Step::Kind::matmul || step.kind == Step::Kind::attention);
}

// exp(greatest - the greatest of all), by which each split's sums are brought to one scale.
Formula rescaled(const Formula& greatest, const Formula& sums, bool drops_nan) {
  Formula term = greatest;
  const int overall = term.total(Step::greatest, float32);
  const int is_masked = term.apply(ScalarOp::equal, overall, term.real(-HUGE_VAL));
  const int shift = term.apply(ScalarOp::select, is_masked, term.real(0), overall);
  int factor = term.apply(ScalarOp::exp, term.apply(ScalarOp::sub, greatest.result, shift));
  if (drops_nan)
    factor = term.apply(ScalarOp::select, term.apply(ScalarOp::equal, factor, factor), factor, term.real(0));
  term.apply(ScalarOp::mul, factor, term.splice(sums));
  return term;
}

}  // namespace

std::vector<int> Step::loops_with(Role role) const {
  std::vector<int> found = plan::row_major(static_cast<int>(loops.size()));
  std::erase_if(found, [&](int loop) { return roles[loop] != role; });
  return found;
}

std::vector<int> Step::kept_loops() const {
  std::vector<int> found = plan::row_major(static_cast<int>(loops.size()));
  std::erase_if(found, [&](int loop) { return roles[loop] >= Role::reduced; });
  return found;
}

std::vector<const Place*> Step::places() const {
  std::vector<const Place*> all;
  for_each_formula(*this, [&](const Formula& formula) {
    for (const Read& read : formula.reads) all.push_back(&read.place);
  });
  if (replaced) all.push_back(&*replaced);
  all.push_back(&result);
  return all;
}

std::vector<ir::Dim> Step::dynamic_sizes() const {
  std::vector<ir::Dim> sizes;
  const auto add = [&](ir::Dim size) {
    const auto is_same = [&](ir::Dim known) { return same(known, size); };
    if (!size.is_static() && std::ranges::none_of(sizes, is_same)) sizes.push_back(size);
  };
  std::ranges::for_each(loops, add);
  for (const Place* place : places()) {
    add(place->offset);
    for (const plan::Axis& axis : place->axes) add(axis.stride);
  }
  for_each_formula(*this, [&](const Formula& formula) {
    for (const ir::Instruction& instruction : formula.expression.instructions()) add(instruction.size);
    for (const Read& read : formula.reads) add(read.extent.value_or(0));
  });
  return sizes;
}

const Place* Step::copied() const {
  const Read* read = terms.empty() ? epilogue.sole_read() : nullptr;
  return read != nullptr && read->place.type == result.type ? &read->place : nullptr;
}

std::string_view Step::name() const {
  if (terms.empty()) return "map";
  return std::array{"reduce", "rows", "matmul", "scan", "scatter", "attention"}[static_cast<size_t>(kind)];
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
  if (step.replaced) step.replaced = rearranged(*step.replaced);
  step.loops = std::move(loops);
  step.roles = std::move(roles);
}

Step joining_step(const Step& step, int splits) {
  const std::vector<int> kept = step.kept_loops();
  const auto moved = [&](const Place& place) {
    Place over_splits{place.storage, place.type, place.offset};
    for (const int loop : kept)
      over_splits.axes.push_back({step.loops[loop], place.axes[loop].stride, place.axes[loop].pitch});
    const bool is_partial = place.storage == Storage::of_partials;
    over_splits.axes.push_back({splits, is_partial ? step.partials_stride : 0, is_partial ? HUGE_VAL : 0});
    return over_splits;
  };
  Step join{.combiners = step.combiners, .result = moved(step.result), .label = step.label};
  join.loops = join.result.shape();
  join.roles.assign(kept.size(), Role::batch);
  join.roles.push_back(Role::reduced);
  join.epilogue = *move_reads(step.epilogue, join.loops, moved);
  for (const Place& partial : step.partials) join.terms.push_back(read_of(moved(partial)));
  if (step.kind == Step::Kind::attention) {
    for (const int total : {Step::weights, Step::weighted})
      join.terms[total] = rescaled(join.terms[Step::greatest], join.terms[total], total == Step::weighted);
  }
  return join;
}

int64_t Extents::count(const Step& step, const std::vector<int>& loops) const {
  int64_t product = 1;
  for (const int loop : loops) product *= (*this)(step.loops[loop]);
  return product;
}

bool Plan::may_overflow() const {
  return std::ranges::any_of(steps, [](const Step& step) { return step.epilogue.may_overflow; });
}

bool Plan::is_constant(const Place& place) const {
  return place.storage == Place::positions || storages[place.storage].kind == Storage::Kind::constant;
}

bool Plan::is_constant(const Formula& formula) const {
  return std::ranges::all_of(formula.reads, [&](const Read& read) { return is_constant(read.place); });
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

void PlanBuilder::add(Step step, const Order& order, bool writes_all) {
  arrange(step, order);
  if (step.label.empty()) step.label = label_;
  Storage& storage = plan_.storages[step.result.storage];
  const auto is_known = [&](const Place* place) { return place == &step.result || plan_.is_constant(*place); };
  const bool runs_once = writes_all && storage.kind == Storage::Kind::temporary && !step.epilogue.may_overflow &&
                         step.dynamic_sizes().empty() && std::ranges::all_of(step.places(), is_known);
  if (runs_once) storage.kind = Storage::Kind::constant;
  if (!runs_once && !step.terms.empty() && can_split(step)) lay_out_partials(step);
  if (step.replaced) {
    Step& undo = *plan_.undoing.insert(plan_.undoing.begin(), step);
    undo.epilogue = read_of(*std::exchange(undo.replaced, {}));
    undo.combiners.clear();
  }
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
