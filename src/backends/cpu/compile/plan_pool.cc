#include "backends/cpu/compile/plan_pool.h"

#include <algorithm>
#include <ranges>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/compile/plan_epilogue.h"
#include "base/vectors.h"
#include "passes/byte_tables.h"

namespace weft::cpu {

bool is_float_pool(ir::Value value) {
  const auto* reduce = value.as<ir::Reduce>();
  return reduce != nullptr && value.type() == float32 &&
         (reduce->combiner == ir::Combiner::sum || reduce->combiner == ir::Combiner::max) &&
         !find_windows(reduce->map, reduce->loops).empty();
}

std::optional<Place> plan_pool(Placement& places, ir::Value pooled, ir::Value result, const Choices& choices) {
  const ir::Reduce& reduce = *pooled.as<ir::Reduce>();
  const ir::Loops& loops = reduce.loops;
  const Lhs lhs(places, pooled.operand(0), reduce.map, loops);
  const ScalarOp op = scalar_op(reduce.combiner);
  const bool is_float32 = is_float_pool(pooled);
  if (!is_float32 && (!passes::byte_types.contains(pooled.type()) || op != ScalarOp::max || lhs.windows().empty()))
    return std::nullopt;

  const Place seen = view_of(lhs.source(), reduce.map, loops.sizes);
  Contraction contraction{.column = loops.count(),
                          .reduced = without(plan::row_major(loops.count()), plan::row_major(loops.rank))};
  const Order order = without(order_of(seen), contraction.reduced);
  const ir::Shape sizes = joined(loops.sizes, ir::Shape{1});
  EpiloguePlanner epilogue(places, pooled, result, choices);
  const Scalar padding = identity(reduce.combiner, pooled.type());
  if (const std::optional<PlanarShape> shape =
          is_float32 && contraction.reduced.size() == 2 ? lhs.give_planes(contraction, padding, false) : std::nullopt) {
    contraction.outer = without(order, shape->plane());
    contraction.rows = shape->plane();
    epilogue.attach(contraction, sizes, plan::with_innermost(order, shape->plane()),
                    {.lane = shape->width.window.image_loop});
    places.builder().add(planar_step(contraction, *shape, op));
    return epilogue.finish(contraction);
  }

  // Small windows without padding are quicker to reduce where they lie than to transpose, unless their rows are short.
  const bool is_worth_a_copy = lhs.is_padded() || !is_below(product(std::span(loops.sizes).subspan(loops.rank)), 5) ||
                               is_below(loops.sizes[lhs.windows().back().image_loop], 12);
  const auto outwards = std::views::reverse(order);
  const auto channel = std::ranges::find_if(outwards, [&](int loop) {
    const plan::Axis& axis = seen.axes[loop];
    return lhs.has_axis(loop) &&
           (same(axis.stride, 1) ? !is_below(axis.size, 4) : is_worth_a_copy && !is_below(axis.size, 8));
  });
  if (channel == outwards.end()) return std::nullopt;
  contraction.column = *channel;
  contraction.rows = without(order, {contraction.column});
  epilogue.attach(contraction, sizes, plan::with_innermost(order, {contraction.column}),
                  {contraction.column, true, true, true});
  lhs.give(contraction, {contraction.column}, padding);
  places.builder().add(window_step(contraction, op));
  return epilogue.finish(contraction);
}

}  // namespace weft::cpu
