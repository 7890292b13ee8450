#include "backends/gpu/producer.h"

#include <algorithm>
#include <ranges>

#include "base/vectors.h"
#include "ir/loop_roles.h"

namespace weft::gpu {
namespace {

constexpr size_t max_moves = 8;

Order kept_part(Order order, const ir::Loops& loops) {
  std::erase_if(order, [&](int loop) { return loop >= loops.rank; });
  return order;
}

Order reduced_part(Order order, const ir::Loops& loops) {
  std::erase_if(order, [&](int loop) { return loop < loops.rank; });
  return order;
}

bool has_windows(const ir::IndexMap& map) {
  return std::ranges::any_of(map, [](const ir::IndexExpr& index) { return index.terms.size() > 1; });
}

// With its one total as its epilogue.
Step over(const ir::Loops& loops, Step step) {
  step.loops = loops.sizes;
  step.roles.resize(loops.rank, Role::batch);
  step.roles.resize(loops.count(), Role::reduced);
  step.epilogue = {loops.result_shape()};
  step.epilogue.total(0, step.terms[0].type());
  return step;
}

// Whether the innermost reduced loop is whole vectors. Weights then lie along it, as a gemv and tensor cores read them.
bool has_long_runs(const ir::Loops& loops, Order reduced) {
  std::erase_if(reduced, [&](int loop) { return same(loops.sizes[loop], 1); });
  return !reduced.empty() && (loops.sizes[reduced.back()] % 4 == 0).is_certain();
}

// Each operand is copied by itself, so quantised weights stay quantised.
void pack(Formula& weights, const Order& order, PlanBuilder& builder) {
  for (Read& read : weights.reads) {
    if (!read.is_in_memory() || read.guard != Read::none || read.shift != Read::none) continue;
    Place distinct = read.place;
    for (plan::Axis& axis : distinct.axes) axis = same(axis.stride, 0) ? plan::Axis{} : axis;
    if (!distinct.is_static() || is_dense(distinct, order)) continue;
    read.place = builder.store(read_of(distinct), order);
    for (int loop = 0; loop < distinct.rank(); ++loop) read.place.axes[loop].size = weights.shape[loop];
  }
}

}  // namespace

Producer Producer::contraction(const ir::Contract& contract, Formula left, Formula right, PlanBuilder& builder) {
  const ir::Loops& loops = contract.loops;
  const ir::Contract::Types types = contract.types.value_or(ir::Contract::Types{left.type(), left.type()});
  left = view_of(cast_of(std::move(left), types.accumulator), contract.lhs, loops.sizes);
  right = view_of(cast_of(std::move(right), types.accumulator), contract.rhs, loops.sizes);
  Step step{.kind = Step::Kind::matmul, .combiners = {ir::Combiner::sum}};
  for (int loop = 0; loop < loops.rank; ++loop) {
    const bool is_left = mentions(contract.lhs, loop);
    const bool is_right = mentions(contract.rhs, loop);
    step.roles.push_back(is_left == is_right ? Role::batch : (is_left ? Role::row : Role::column));
  }

  // Columns go innermost, so a network stays channels-last from its first convolution on.
  Order columns = kept_part(right.order(), loops);
  std::erase_if(columns, [&](int loop) { return step.roles[loop] != Role::column; });
  Order kept = plan::with_innermost(kept_part(left.order(), loops), columns);
  const bool is_left = builder.plan().is_constant(left);
  Order reduced = reduced_part((is_left ? right : left).order(), loops);
  if (is_left != builder.plan().is_constant(right) && !has_windows(is_left ? contract.lhs : contract.rhs)) {
    const auto is_own = [&](int loop) {
      return step.roles[loop] == (is_left ? Role::row : Role::column) && !same(loops.sizes[loop], 1);
    };
    const bool is_along_reduced = std::ranges::any_of(kept, is_own) && has_long_runs(loops, reduced);
    pack(is_left ? left : right, is_along_reduced ? joined(kept, reduced) : joined(reduced, kept), builder);
  }
  step.terms = {std::move(left), std::move(right)};
  step = over(loops, std::move(step));
  step.epilogue.cast(step.epilogue.result, types.result);
  return {std::move(step), std::move(kept), std::move(reduced)};
}

Producer Producer::reduction(const ir::Reduce& reduce, Formula source) {
  Step step{.terms = {view_of(std::move(source), reduce.map, reduce.loops.sizes)}, .combiners = {reduce.combiner}};
  const Order order = step.terms[0].order();
  return {over(reduce.loops, std::move(step)), kept_part(order, reduce.loops), reduced_part(order, reduce.loops)};
}

Producer Producer::rows(Step step) {
  Order order = step.terms[0].order();
  return {std::move(step), std::move(order), {}};
}

Producer Producer::attention(Step step, const ir::Shape& shape) {
  const int rank = static_cast<int>(step.epilogue.shape.size());
  Producer producer(std::move(step), plan::row_major(rank), {rank, rank + 1});
  producer.moves_.push_back({producer.shape(), shape});
  return producer;
}

bool Producer::try_view(const ir::View& view) {
  const std::optional<std::vector<int>> axes = as_permutation(view.map, static_cast<int>(view.shape.size()));
  if (!axes) return false;
  for (size_t axis = 0; axis < axes->size(); ++axis) {
    if (!same(shape()[axis], view.shape[(*axes)[axis]])) return false;
  }
  return try_move({shape(), view.shape, axes});
}

bool Producer::try_reshape(const ir::Shape& shape) { return try_move({this->shape(), shape}); }

bool Producer::try_move(Move move) {
  moves_.push_back(std::move(move));
  if (moves_.size() <= max_moves && lay_out(Place::positions)) return true;
  moves_.pop_back();
  return false;
}

bool Producer::try_map(const ir::Map& map, std::vector<Formula> others, std::span<const int> numbers) {
  // The reads will be those of the others, then the producer's own, and last the map's indices.
  size_t first_own = 0;
  for (const Formula& other : others) first_own += other.reads.size();
  others.push_back(step_.epilogue);
  Formula epilogue = map_of(map, others, numbers);
  for (size_t number = 0; number < epilogue.reads.size(); ++number) {
    if (number >= first_own && number < first_own + step_.epilogue.reads.size()) continue;
    std::optional<Place> place = carry_back(epilogue.reads[number].place);
    if (!place) return false;
    epilogue.reads[number].place = std::move(*place);
  }
  epilogue.shape = step_.epilogue.shape;
  step_.epilogue = std::move(epilogue);
  return true;
}

std::optional<Place> Producer::carry_forward(Place place) const {
  std::optional<Place> moved = std::move(place);
  for (const auto& [from, to, axes] : moves_) {
    if (moved) moved = axes ? view_of(*moved, ir::loop_map(*axes), to) : reshape_of(*moved, to);
  }
  return moved;
}

std::optional<Place> Producer::carry_back(Place place) const {
  std::optional<Place> moved = std::move(place);
  for (const auto& [from, to, axes] : std::views::reverse(moves_)) {
    if (!moved) break;
    ir::IndexMap inverse(to.size());
    for (int axis = 0; axes && axis < std::ssize(*axes); ++axis) inverse[(*axes)[axis]] = ir::loop(axis);
    moved = axes ? view_of(*moved, inverse, from) : reshape_of(*moved, from);
  }
  return moved;
}

// The order that suits the step or, if the moves need another, row-major after them.
std::optional<Producer::Layout> Producer::lay_out(int storage) const {
  const DataType type = step_.epilogue.type();
  const Place written = plan::dense(storage, {type, step_.epilogue.shape}, kept_);
  if (const std::optional<Place> seen = carry_forward(written)) return Layout{written, *seen};
  const Place seen = plan::dense(storage, {type, shape()}, plan::row_major(static_cast<int>(shape().size())));
  const std::optional<Place> carried = carry_back(seen);
  return carried ? std::optional(Layout{*carried, seen}) : std::nullopt;
}

bool Producer::try_store(const Place& result, bool writes_all, PlanBuilder& builder) {
  const std::optional<Place> written = carry_back(result);
  if (!written) return false;
  step_.epilogue.narrow_to(result.type);
  add_step(*written, writes_all, builder);
  return true;
}

Place Producer::store(DataType type, PlanBuilder& builder) {
  step_.epilogue.narrow_to(type);
  const Layout layout = *lay_out(builder.allocate({step_.epilogue.type(), step_.epilogue.shape}, kept_).storage);
  add_step(layout.written, true, builder);
  return layout.seen;
}

void Producer::add_step(const Place& written, bool writes_all, PlanBuilder& builder) {
  const ir::IndexMap kept = ir::identity_map(written.rank());
  step_.epilogue = view_of(std::move(step_.epilogue), kept, step_.loops);
  step_.result = view_of(written, kept, step_.loops);
  Order order = order_of(written);
  std::erase_if(order, [&](int loop) { return same(step_.loops[loop], 1); });
  // A tile stores runs of columns.
  if (step_.kind == Step::Kind::matmul && !order.empty() && step_.roles[order.back()] == Role::row) {
    std::swap(step_.terms[0], step_.terms[1]);
    for (Role& role : step_.roles) {
      if (role == Role::row || role == Role::column) role = role == Role::row ? Role::column : Role::row;
    }
  }
  builder.add(std::move(step_), joined(order, reduced_), writes_all);
}

}  // namespace weft::gpu
