#include "backends/cpu/compile/planner.h"

#include <algorithm>
#include <unordered_map>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/compile/plan_contract.h"
#include "backends/cpu/compile/plan_pool.h"
#include "backends/cpu/gemm/attention.h"
#include "backends/cpu/steps/copy.h"
#include "backends/cpu/steps/interpolation.h"
#include "backends/cpu/steps/overlap_add.h"
#include "backends/cpu/steps/primitives.h"
#include "backends/cpu/steps/recurrence.h"
#include "backends/cpu/steps/repeat.h"
#include "backends/cpu/steps/rows.h"
#include "base/error.h"
#include "base/vectors.h"
#include "ir/loop_roles.h"
#include "ops/conversion.h"
#include "ops/normalization.h"
#include "ops/resampling.h"
#include "passes/epilogues.h"

namespace weft::cpu {
namespace {

using ir::Value;
using plan::row_major;

Order last_axes(int rank, int count) {
  const Order all = row_major(rank);
  return {all.end() - count, all.end()};
}

// The layout of the place with the most elements, which is the most costly to read in any other.
Order leading_order(std::span<const Place> places, int rank) {
  return places.empty() ? row_major(rank) : order_of(*std::ranges::max_element(places, {}, plan::typical_count));
}

// The source's layout, in which the loops of an index stand for the axis that it addresses.
Order gathered_order(const Place& source, std::span<const Place> indices, const std::vector<ir::AxisSource>& address,
                     const ir::Shape& loops) {
  Place seen = addressed_by_loops(source, address, loops);
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (address[axis].kind != ir::AxisSource::Kind::indices) continue;
    for (int loop = 0; loop < seen.rank(); ++loop) {
      if (seen.axes[loop].pitch == 0 && indices[address[axis].number].axes[loop].pitch != 0) {
        seen.axes[loop].pitch = source.axes[axis].pitch;
      }
    }
  }
  return order_of(seen);
}

// Of places with one shape.
bool are_same_elements(const Place& a, const Place& b) {
  return a.storage == b.storage && same(a.offset, b.offset) &&
         std::ranges::equal(a.axes, b.axes, [](const plan::Axis& one, const plan::Axis& other) {
           return one.is_single() || same(one.stride, other.stride);
         });
}

bool takes_epilogue(Value value) { return passes::as_gemm(value) != nullptr || is_float_pool(value); }

class Planner {
 public:
  Planner(std::span<const Value> outputs, const Kernels& kernels, const Choices& choices, Constants& constants)
      : choices_(choices),
        constants_(constants),
        nodes_(schedule_unknown(outputs, constants.known())),
        builder_(kernels, constants),
        places_(builder_, nodes_, outputs),
        outputs_(outputs) {}

  Plan plan() && {
    for (const ir::Node* node : nodes_) {
      builder_.set_node(node->label, choices_.precision_of(*node));
      if (std::optional<Place> place = visit(Value(*node))) places_.set(Value(*node), std::move(*place));
    }
    const std::vector<Place> outputs = places_of(outputs_);
    return std::move(builder_).finish(outputs, choices_);
  }

 private:
  // Nothing for a value that its reader will deal with.
  std::optional<Place> visit(Value value) {
    if (value.as<ir::Literal>() != nullptr || constants_.known().contains(value)) {
      constant_work_[value] = 1;
      return builder_.constant(value);
    }
    if (const auto* input = value.as<ir::Input>()) return builder_.input(input->position, input->type);
    const bool folds = constants_.folds() && value.is_constant();
    if (folds) note_constant(value);
    if (std::optional<Place> fused = as_epilogue(value)) return fused;
    if (std::optional<Place> alias = alias_for(value)) return alias;
    if (folds) return builder_.constant(value);
    if (value.as<ir::View>() != nullptr) {
      places_.of(value.operand(0));  // Which may itself be padding that has not been written.
      return std::nullopt;
    }
    if (is_left_to_reduction(value) || is_left_to_epilogue(value)) return std::nullopt;
    return value.as<ops::Interpolate>() != nullptr ? interpolate(value) : compute(value);
  }

  // Each constant that a step asks for is computed anew from those that are kept. So where a long computation has
  // several readers, it is kept.
  void note_constant(Value value) {
    constexpr int64_t long_work = 32;
    int64_t work = 1;
    for (const Value operand : value.node().operands) work += operand ? constant_work_.at(operand) : 0;
    if (work >= long_work && places_.only_reader(value) == nullptr) {
      constants_.data(value);
      work = 1;
    }
    constant_work_[value] = std::min(work, long_work);
  }

  // A place that needs no step.
  std::optional<Place> alias_for(Value value) {
    if (const auto* view = value.as<ir::View>(); view != nullptr && !view->padding) {
      return view_of(places_.of(value.operand(0)), view->map, view->shape);
    }
    if (value.as<ir::Reshape>() != nullptr) return reshape_of(places_.of(value.operand(0)), value.shape());
    if (const auto* map = value.as<ir::Map>()) {
      const ir::Instruction& last = map->expression.instructions().back();
      if (last.op == ScalarOp::literal) return builder_.uniform(last.literal, value.shape());
      if (last.op == ScalarOp::operand) return places_.of(value.operand(last.arguments[0]));
    }
    return std::nullopt;
  }

  // A map that only a reduction reads is evaluated inside it, unless windows would read its elements many times.
  bool is_left_to_reduction(Value value) const {
    if (value.as<ir::Map>() == nullptr || value.node().operands.empty()) return false;
    const ir::Node* reader = places_.only_reader(value);
    const auto* reduce = reader != nullptr ? reader->as<ir::Reduce>() : nullptr;
    return reduce != nullptr && as_permutation(reduce->map, reduce->loops.count());
  }

  // If one map reads a contraction or a pooling once, the two become one step when that map is visited.
  bool is_left_to_epilogue(Value value) const {
    const ir::Node* reader = takes_epilogue(value) ? places_.only_reader(value) : nullptr;
    return reader != nullptr && reader->as<ir::Map>() != nullptr && std::ranges::count(reader->operands, value) == 1 &&
           choices_.allows("fuse_epilogues");
  }

  // In matmul(a, b) + matmul(c, d), the first is stored, and the second takes it as a residual.
  std::optional<Place> as_epilogue(Value map) {
    if (map.as<ir::Map>() == nullptr) return std::nullopt;
    Value last;
    for (const Value operand : map.node().operands) {
      if (!takes_epilogue(operand) || constant_work_.contains(operand)) continue;
      if (places_.has_place(operand)) {
        if (places_.only_reader(operand) == nullptr) ir::decline(map, "fuse_epilogues", "the sums have another reader");
        continue;
      }
      if (last) places_.set(last, compute(last));
      last = operand;
    }
    if (!last) return std::nullopt;
    if (passes::as_gemm(last) != nullptr) return gemm(last, map);
    std::optional<Place> pooled = plan_pool(places_, last, map, choices_);
    if (!pooled) places_.set(last, compute(last));
    return pooled;
  }

  Place gemm(Value sums, Value result) {
    builder_.set_node(result.node().label, choices_.precision_of(sums.node()));
    return plan_contract(places_, sums, result, choices_);
  }

  Place compute(Value value) {
    if (passes::as_gemm(value) != nullptr) return gemm(value, value);
    if (value.as<ir::Reshape>() != nullptr) return reshape(value);
    if (value.as<ir::Map>() != nullptr) return map(value);
    if (const auto* op = value.as<ir::Concat>()) return concat(value, *op);
    if (const auto* op = value.as<ir::Contract>()) return contract(value, *op);
    if (const auto* op = value.as<ir::Reduce>()) return reduce(value, *op);
    if (const auto* op = value.as<ir::Gather>()) return gather(value, *op);
    if (const auto* op = value.as<ir::Scatter>()) return scatter(value, *op);
    if (const auto* op = value.as<ir::Scan>()) return scan(value, *op);
    if (value.as<ops::Resample2d>() != nullptr) return repeat(value);
    if (const auto* op = value.as<ops::OverlapAdd>()) return overlap_add(value, *op);
    if (value.as<ops::Softmax>() != nullptr || value.as<ops::LogSoftmax>() != nullptr) return softmax(value);
    if (const auto* op = value.as<ops::LayerNormalization>())
      return normalization(value, op->axes_for(value.rank()), op->epsilon, true);
    if (const auto* op = value.as<ops::RmsNorm>())
      return normalization(value, last_axes(value.rank(), value.rank() - op->axis), op->epsilon, false);
    if (value.as<ops::Moments>() != nullptr) return moments(value);
    if (const auto* op = value.as<ops::Rope>()) return rope(value, *op);
    if (const auto* op = value.as<ops::Attention>()) return attention(value, *op);
    if (const auto* op = value.as<RolledRecurrence>()) return recurrence(value, *op);
    fail(ErrorKind::internal, "internal error: the CPU engine has no step for {}", value.node().name());
  }

  std::vector<Place> places_of(ir::Operands values) {
    std::vector<Place> places;
    for (const Value value : values) places.push_back(places_.of(value));
    return places;
  }

  // Allocates the result, and adds the step that make(result) gives.
  template <class Make>
  Place produce(Value value, const Order& order, const Make& make) {
    Place result = builder_.allocate(value.tensor_type(), order);
    builder_.add(make(result));
    return result;
  }

  Formula formula_of(Value map) {
    return make_formula(map.as<ir::Map>()->expression, places_of(map.node().operands), map.shape());
  }

  Place reshape(Value value) {
    const Place copy = builder_.copy(places_.of(value.operand(0)), row_major(value.operand(0).rank()));
    return plan::dense(copy.storage, value.tensor_type(), row_major(value.rank()));
  }

  // A small constant that lies across the loops' `order` is transposed once, and not in each run.
  Formula aligned_with(Order order, Formula formula) {
    constexpr int64_t small = 1 << 16;
    for (Place& operand : formula.operands) {
      if (!constants_.folds() || !builder_.is_constant(operand) || !is_below(product(operand.shape()), small)) continue;
      std::erase_if(order, [&](int loop) { return operand.axes[loop].is_single(); });
      if (!order.empty() && !same(operand.axes[order.back()].stride, 0))
        operand = builder_.contiguous(operand, {order.back()});
    }
    return formula;
  }

  Place map(Value value) {
    const Formula formula = formula_of(value);
    Place result = places_.allocate(value, leading_order(formula.operands, value.rank()));
    builder_.add(map_step(result, aligned_with(order_of(result), formula), builder_.kernels()));
    return result;
  }

  Place concat(Value value, const ir::Concat& concat) {
    const std::vector<Place> parts = places_of(value.node().operands);
    Place result = places_.allocate_whole(value, leading_order(parts, value.rank()));
    ir::Dim start = 0;
    for (const Place& part : parts) {
      const Place slice = slice_of(result, concat.axis, start, part.axes[concat.axis].size);
      if (!are_same_elements(slice, part)) builder_.add(copy_step(slice, part));
      start = start + part.axes[concat.axis].size;
    }
    return result;
  }

  Place combine(Value value, const Formula& formula, ir::Combiner combiner, const ir::Loops& loops) {
    const Order order = leading_order(formula.operands, loops.count());
    Order kept = order;
    std::erase_if(kept, [&](int loop) { return loop >= loops.rank; });
    return produce(value, kept, [&](const Place& result) {
      return reduce_step(result, aligned_with(order, formula), combiner, order, builder_.kernels());
    });
  }

  // For the types without a gemm kernel: the sum of a formula.
  Place contract(Value value, const ir::Contract& contract) {
    Formula formula{{},
                    {view_of(places_.of(value.operand(0)), contract.lhs, contract.loops.sizes),
                     view_of(places_.of(value.operand(1)), contract.rhs, contract.loops.sizes)}};
    // A reduction is arranged to suit its first operand.
    std::ranges::stable_sort(formula.operands, std::greater(), plan::typical_count);
    const int left = formula.expression.operand(0, value.type());
    formula.expression.apply(ScalarOp::mul, left, formula.expression.operand(1, value.type()));
    return combine(value, formula, ir::Combiner::sum, contract.loops);
  }

  Place reduce(Value value, const ir::Reduce& reduce) {
    const Value source = value.operand(0);
    const bool is_fused = !places_.has_place(source) && source.as<ir::Map>() != nullptr;
    if (std::optional<Place> pooled = is_fused ? std::nullopt : plan_pool(places_, value, value, choices_))
      return *pooled;
    Formula formula = is_fused ? formula_of(source) : identity_formula(places_.of(source));
    for (Place& operand : formula.operands) operand = view_of(operand, reduce.map, reduce.loops.sizes);
    return combine(value, formula, reduce.combiner, reduce.loops);
  }

  Place gather(Value value, const ir::Gather& gather) {
    const Place source = places_.of(value.operand(0));
    const std::vector<Place> indices = places_of(std::span(value.node().operands).subspan(1));
    Place result = places_.allocate(value, gathered_order(source, indices, gather.address, value.shape()));
    builder_.add(gather_step(result, source, indices, gather.address));
    return result;
  }

  // Whether `reader` may write over the value: it has a storage of its own, which nothing else reads.
  bool is_dead_after(Value value, const ir::Node& reader) const {
    const auto* view = value.as<ir::View>();
    const bool has_own_storage = (view != nullptr && view->padding) || value.as<ir::Scatter>() ||
                                 (value.as<ir::Concat>() && !places_.is_shared(value));
    return has_own_storage && !constant_work_.contains(value) && places_.only_reader(value) == &reader &&
           std::ranges::count(reader.operands, value) == 1;
  }

  Place scatter(Value value, const ir::Scatter& scatter) {
    const Place updates = places_.of(value.operand(1));
    const std::vector<Place> indices = places_of(std::span(value.node().operands).subspan(2));
    Place result = places_.of(value.operand(0));
    if (!is_dead_after(value.operand(0), value.node())) result = builder_.copy(result, row_major(value.rank()));
    builder_.add(scatter_step(result, updates, indices, scatter));
    return result;
  }

  Place scan(Value value, const ir::Scan& scan) {
    const Place input = places_.of(value.operand(0));
    return produce(value, order_of(input), [&](const Place& result) { return scan_step(result, input, scan); });
  }

  // Nothing if its reader will do it too.
  std::optional<Place> interpolate(Value value) {
    const auto taps_of = [&](Value step) {
      return Taps{step.as<ops::Interpolate>()->axis, places_.of(step.operand(1), {0, 1}),
                  places_.of(step.operand(2), {0, 1})};
    };
    const bool has_prelude = value.operand(0).as<ops::Interpolate>() != nullptr && !places_.has_place(value.operand(0));
    const Place source = places_.of(has_prelude ? value.operand(0).operand(0) : value.operand(0));
    const ir::Node* reader = places_.only_reader(value);
    if (const auto* next = reader != nullptr ? reader->as<ops::Interpolate>() : nullptr;
        next != nullptr && !has_prelude && reader->operands[0] == value && reader->operands[2] != value &&
        lie_as_rows(source, value.as<ops::Interpolate>()->axis, next->axis)) {
      return std::nullopt;
    }
    const std::optional<Taps> prelude = has_prelude ? std::optional(taps_of(value.operand(0))) : std::nullopt;
    const Taps taps = taps_of(value);
    return produce(value, order_of(source),
                   [&](const Place& result) { return interpolation_step(result, source, taps, prelude); });
  }

  Place repeat(Value value) {
    const Place source = places_.of(value.operand(0));
    Place result = places_.allocate(value, order_of(source));
    builder_.add(repeat_step(result, source));
    return result;
  }

  Place overlap_add(Value value, const ops::OverlapAdd& op) {
    const Place terms = places_.of(value.operand(0));
    return produce(value, overlap_add_order(terms, op),
                   [&](const Place& result) { return overlap_add_step(result, terms, op); });
  }

  Place softmax(Value value) {
    const Order row = last_axes(value.rank(), 1);
    const Place input = places_.of(value.operand(0), row);
    return produce(value, plan::with_innermost(order_of(input), row), [&](const Place& result) {
      return softmax_step(result, input, value.as<ops::LogSoftmax>() != nullptr);
    });
  }

  Place normalization(Value value, const Order& row, double epsilon, bool centres) {
    const auto count = static_cast<int>(row.size());
    const Place input = places_.of(value.operand(0), row);
    const auto parameter = [&](Value operand) { return operand ? places_.of(operand, row_major(count)) : Place(); };
    const Place scale = parameter(value.operand(1));
    const Place bias = parameter(value.operand(2));
    return produce(value, plan::with_innermost(order_of(input), row), [&](const Place& result) {
      return normalization_step(result, input, scale, bias, count, epsilon, centres);
    });
  }

  Place moments(Value value) {
    const Place input = places_.of(value.operand(0));
    return produce(value, joined(Order{input.rank()}, order_of(input)),
                   [&](const Place& result) { return moments_step(result, input); });
  }

  Place rope(Value value, const ops::Rope& op) {
    const Order row = last_axes(value.rank(), 1);
    const Place input = places_.of(value.operand(0), row);
    const Place cosines = places_.of(value.operand(1), row);
    const Place sines = places_.of(value.operand(2), row);
    return produce(value, plan::with_innermost(order_of(input), row),
                   [&](const Place& result) { return rope_step(result, input, cosines, sines, op); });
  }

  Place attention(Value value, const ops::Attention& op) {
    const Order row = last_axes(value.rank(), 1);
    std::vector<Place> places{Place(), places_.of(value.operand(ops::Attention::query), row)};
    for (const Value operand : std::span(value.node().operands).subspan(1))
      places.push_back(operand ? places_.of(operand) : Place());
    // A table of relative positions gives its bias with the heads innermost.
    for (Place& term : std::span(places).subspan(1 + ops::Attention::first_term)) {
      if (builder_.is_constant(term) && !same(term.axes.back().stride, 0))
        term = builder_.contiguous(term, last_axes(term.rank(), 1));
    }
    return produce(value, plan::with_innermost(places_.wished_order(value), row), [&](const Place& result) {
      places[0] = result;
      return attention_step(places, op, builder_.kernels(), choices_.precision_of(value.node()));
    });
  }

  Place recurrence(Value value, const RolledRecurrence& op) {
    std::vector<Place> places{Place(), places_.of(value.operand(RolledRecurrence::given), {2})};
    for (const Value operand : std::span(value.node().operands).subspan(1))
      places.push_back(operand ? places_.of(operand, row_major(operand.rank())) : Place());
    return produce(value, row_major(3), [&](const Place& result) {
      places[0] = result;
      return recurrence_step(places, op);
    });
  }

  const Choices& choices_;
  Constants& constants_;
  std::vector<const ir::Node*> nodes_;
  PlanBuilder builder_;
  Placement places_;
  std::span<const Value> outputs_;
  std::unordered_map<Value, int64_t> constant_work_;  // For each constant, at least the nodes that compute it.
};

}  // namespace

bool runs_whole(const ir::Node& node) {
  // Between quantisations it stays a gather, which the rewrites of bytes know.
  if (node.as<ops::Resample2d>())
    return ops::only_repeats(Value(node)) && !node.operands[0].as<ops::DequantizeLinear>();
  if (node.results[0].element != float32) return false;
  if (node.as<ops::Interpolate>()) return TypeSet{float32, uint8, int8}.contains(node.operands[0].type());
  if (node.as<ops::OverlapAdd>() || node.as<ops::RmsNorm>() || node.as<ops::Rope>() || node.as<ops::Moments>())
    return true;
  if (const auto* attention = node.as<ops::Attention>()) return attention->modifier.type() == float32;
  const int rank = static_cast<int>(node.results[0].shape.size());
  if (const auto* softmax = node.as<ops::Softmax>()) return softmax->axis == rank - 1;
  if (const auto* softmax = node.as<ops::LogSoftmax>()) return softmax->axis == rank - 1;
  const auto* normalization = node.as<ops::LayerNormalization>();
  if (normalization == nullptr) return false;
  const Order axes = normalization->axes_for(rank);
  return axes == last_axes(rank, static_cast<int>(axes.size()));
}

Plan make_plan(std::span<const Value> outputs, const Kernels& kernels, const Choices& choices, Constants& constants) {
  return Planner(outputs, kernels, choices, constants).plan();
}

}  // namespace weft::cpu
