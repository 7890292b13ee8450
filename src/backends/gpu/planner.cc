// Decides which nodes share a kernel, and how the tensors between kernels are laid out.
#include <algorithm>
#include <optional>
#include <unordered_map>

#include "backends/gpu/plan.h"
#include "backends/gpu/producer.h"
#include "base/error.h"
#include "ir/rewrite.h"
#include "ops/normalization.h"

namespace weft::gpu {
namespace {

using ir::Value;
using plan::row_major;

Step step_over(const ir::Shape& shape, const std::vector<int>& axes) {
  Step step{Step::Kind::rows, shape, std::vector(shape.size(), Role::batch)};
  for (const int axis : axes) step.roles[axis] = Role::reduced;
  return step;
}

// Softmax and normalisation are each one step that passes over a row three times. The caller gives it its result.
Step softmax_step(const ops::Softmax& op, const Formula& input) {
  Formula term = input;
  term.apply(ScalarOp::exp, term.apply(ScalarOp::sub, input.result, term.total(0, float32)));
  Step step = step_over(input.shape, {op.axis});
  step.terms = {input, term};
  step.combiners = {ir::Combiner::max, ir::Combiner::sum};
  step.epilogue = term;
  step.epilogue.apply(ScalarOp::div, term.result, step.epilogue.total(1, float32));
  return step;
}

Step normalization_step(const ops::LayerNormalization& op, const Formula& input, const std::optional<Formula>& scale,
                        const std::optional<Formula>& bias) {
  const std::vector<int> axes = op.axes_for(static_cast<int>(input.shape.size()));
  ir::Dim length = 1;
  for (const int axis : axes) length = length * input.shape[axis];
  const auto mean_of = [&](int total, Formula& formula) {
    const int count = formula.expression.cast(formula.expression.size(length), float32);
    return formula.apply(ScalarOp::div, formula.total(total, float32), count);
  };

  Formula centred = input;
  centred.apply(ScalarOp::sub, input.result, mean_of(0, centred));
  Formula square = centred;
  square.apply(ScalarOp::mul, centred.result, centred.result);
  Formula epilogue = centred;
  const int epsilon = epilogue.expression.literal(Scalar::from_real(float32, op.epsilon));
  const int deviation = epilogue.apply(ScalarOp::sqrt, epilogue.apply(ScalarOp::add, mean_of(1, epilogue), epsilon));
  int result = epilogue.apply(ScalarOp::div, centred.result, deviation);
  const auto spread = [&](const Formula& parameter) { return view_of(parameter, ir::loop_map(axes), input.shape); };
  if (scale) result = epilogue.apply(ScalarOp::mul, result, epilogue.splice(spread(*scale)));
  if (bias) epilogue.apply(ScalarOp::add, result, epilogue.splice(spread(*bias)));

  Step step = step_over(input.shape, axes);
  step.terms = {input, square};
  step.combiners = {ir::Combiner::sum, ir::Combiner::sum};
  step.epilogue = std::move(epilogue);
  return step;
}

// The most work for which a formula is evaluated where it is read, and not stored first.
constexpr int no_work = 0;    // For a reader that takes each element many times.
constexpr int tile_work = 3;  // For a matmul, which takes it once a tile. Enough to dequantise.
constexpr int any_work = INT32_MAX;

// Whether it may give one element at several indices.
bool repeats(const ir::IndexMap& map, const ir::Shape& loops) {
  std::vector<bool> is_used(loops.size());
  for (const ir::IndexExpr& index : map) {
    if (index.terms.size() > 1) return true;
    for (const ir::Term& term : index.terms) is_used[term.loop] = true;
  }
  for (size_t loop = 0; loop < loops.size(); ++loop) {
    if (!is_used[loop] && !same(loops[loop], 1)) return true;
  }
  return false;
}

// A value is a formula or, until its one reader comes, a producer.
class Planner {
 public:
  explicit Planner(const ir::Graph& graph) : graph_(graph), uses_(graph) {
    for (int position = 0; const Value output : graph.outputs()) {
      unwritten_outputs_[output].push_back(builder_.port(Storage::Kind::output, position++, output.tensor_type()));
    }
  }

  Plan plan() && {
    for (const ir::Node* node : graph_.schedule()) {
      const Value value(*node);
      builder_.set_label(node->label);
      visit(value);
      if (const auto outputs = unwritten_outputs_.extract(value)) {
        for (const Place& output : outputs.mapped()) store_in(output, value);
      }
      if (!uses_.is_single(value)) formula(value, no_work);
    }
    return std::move(builder_).finish();
  }

 private:
  void visit(Value value) {
    if (const auto* op = value.as<ir::Input>()) {
      return set(value, builder_.port(Storage::Kind::input, op->position, op->type));
    }
    if (const auto* op = value.as<ir::Literal>()) return set(value, builder_.literal(op->data, value.tensor_type()));
    if (const auto* op = value.as<ir::Map>()) return map(value, *op);
    if (const auto* op = value.as<ir::View>()) return view(value, *op);
    if (value.as<ir::Reshape>() != nullptr) return reshape(value);
    if (const auto* op = value.as<ir::Concat>()) return concat(value, op->axis);
    if (const auto* op = value.as<ir::Contract>()) return contract(value, *op);
    if (const auto* op = value.as<ir::Reduce>()) return reduce(value, *op);
    if (const auto* op = value.as<ir::Gather>()) return gather(value, *op);
    if (const auto* op = value.as<ir::Scatter>()) return scatter(value, *op);
    if (const auto* op = value.as<ir::Scan>()) return scan(value, *op);
    if (const auto* op = value.as<ops::Softmax>()) return rows(value, softmax_step(*op, formula(value.operand(0))));
    if (const auto* op = value.as<ops::LayerNormalization>()) return normalization(value, *op);
    fail(ErrorKind::internal, "internal error: the GPU backends have no step for {}", value.node().name());
  }

  void set(Value value, Place place) { formulas_.insert_or_assign(value, read_of(std::move(place))); }

  void set(Value value, Producer producer) {
    producer.set_label(value.node().label);
    producers_.emplace(value, std::move(producer));
  }

  // Stores the value first if it is a producer, or is too much to fuse.
  const Formula& formula(Value value, int most_work = any_work, int most_reads = max_reads / 2) {
    if (auto producer = producers_.extract(value)) set(value, producer.mapped().store(builder_));
    const Formula& known = formulas_.at(value);
    if (known.work > most_work || std::ssize(known.reads) > most_reads ||
        known.expression.length() > max_instructions) {
      set(value, builder_.store(known, known.order()));
    }
    return formulas_.at(value);
  }

  // Stores those that have many reads, so that together they stay within max_reads.
  std::vector<Formula> formulas(ir::Operands values) {
    std::vector<Formula> all;
    for (const Value value : values) {
      all.push_back(formula(value, any_work, std::max<int>(max_reads / std::ssize(values), 1)));
    }
    return all;
  }

  void store_in(const Place& result, Value value) {
    const auto producer = producers_.find(value);
    if (producer != producers_.end() && producer->second.try_store(result, false, builder_)) {
      producers_.erase(producer);
      return set(value, result);
    }
    const Formula& source = formula(value, any_work, INT32_MAX);
    builder_.store(source, result, false);
    if (source.work > no_work) set(value, result);
  }

  // An output is computed where it belongs.
  Place place_for(Value value, const Order& order) {
    const auto outputs = unwritten_outputs_.find(value);
    const bool is_output = outputs != unwritten_outputs_.end();
    Place place = is_output ? outputs->second.back() : builder_.allocate(value.tensor_type(), order);
    if (is_output) outputs->second.pop_back();
    set(value, place);
    return place;
  }

  // Hands the producer of `source`, if it has one and `accepts` agrees, on to `value`.
  bool extend(Value source, Value value, FunctionRef<bool(Producer&)> accepts) {
    const auto producer = producers_.find(source);
    if (producer == producers_.end() || !accepts(producer->second)) return false;
    auto entry = producers_.extract(producer);
    entry.key() = value;
    producers_.insert(std::move(entry));
    return true;
  }

  void map(Value value, const ir::Map& op) {
    std::vector<Value> distinct;
    for (const Value operand : value.node().operands) {
      if (std::ranges::count(distinct, operand) == 0) distinct.push_back(operand);
    }
    // A map joins one epilogue only: in a @ b + c @ d the first matmul is stored, and the second adds it.
    std::ranges::stable_partition(distinct, [&](Value operand) { return !producers_.contains(operand); });
    std::vector<int> numbers;
    for (const Value operand : value.node().operands) {
      numbers.push_back(static_cast<int>(std::ranges::find(distinct, operand) - distinct.begin()));
    }
    const auto takes_map = [&](Producer& producer) {
      const Formula& epilogue = producer.epilogue();
      return std::ssize(epilogue.reads) <= max_reads / 2 && epilogue.expression.length() <= max_instructions &&
             producer.try_map(op, formulas(std::span(distinct).first(distinct.size() - 1)), numbers);
    };
    if (distinct.empty() || !extend(distinct.back(), value, takes_map)) {
      formulas_.emplace(value, map_of(op, formulas(distinct), numbers));
    }
  }

  void view(Value value, const ir::View& op) {
    if (extend(value.operand(0), value, [&](Producer& producer) { return producer.try_view(op); })) return;
    const Formula& source = formula(value.operand(0), repeats(op.map, op.shape) ? no_work : any_work);
    formulas_.emplace(value, op.padding ? padded_view_of(source, op) : view_of(source, op.map, op.shape));
  }

  void reshape(Value value) {
    const ir::Shape& shape = value.shape();
    if (extend(value.operand(0), value, [&](Producer& producer) { return producer.try_reshape(shape); })) return;
    const Formula& source = formula(value.operand(0));
    if (auto moved = move_reads(source, shape, [&](const Place& place) { return reshape_of(place, shape); })) {
      formulas_.emplace(value, std::move(*moved));
    } else {
      const Place copy = builder_.store(source, row_major(value.operand(0).rank()));
      set(value, plan::dense(copy.storage, value.tensor_type(), row_major(value.rank())));
    }
  }

  void concat(Value value, int axis) {
    std::vector<Place> layouts;
    for (const Value part : value.node().operands) {
      if (const auto producer = producers_.find(part); producer != producers_.end()) {
        layouts.push_back(producer->second.layout());
      } else if (const Place* place = formulas_.at(part).main_place()) {
        layouts.push_back(*place);
      }
    }
    const auto largest = std::ranges::max_element(layouts, {}, plan::typical_count);
    const Place result = place_for(value, layouts.empty() ? row_major(value.rank()) : order_of(*largest));
    ir::Dim start = 0;
    for (const Value part : value.node().operands) {
      store_in(slice_of(result, axis, start, part.size(axis)), part);
      start = start + part.size(axis);
    }
  }

  void contract(Value value, const ir::Contract& op) {
    const Formula left = formula(value.operand(0), tile_work);
    set(value, Producer::contraction(op, left, formula(value.operand(1), tile_work), builder_));
  }

  void reduce(Value value, const ir::Reduce& op) {
    set(value,
        Producer::reduction(op, formula(value.operand(0), repeats(op.map, op.loops.sizes) ? no_work : any_work)));
  }

  void gather(Value value, const ir::Gather& op) {
    const Formula source = formula(value.operand(0), tile_work);
    formulas_.emplace(value, gather_of(source, formulas(std::span(value.node().operands).subspan(1)), op.address));
  }

  // Only updates that differ along a loop of the address are sure to go to different elements.
  void scatter(Value value, const ir::Scatter& op) {
    const Place result = place_for(value, row_major(value.rank()));
    // The target may have other readers, for whom this storage will not do.
    builder_.store(formula(value.operand(0)), result, false);
    const ir::Shape& loops = value.operand(1).shape();
    Step step{Step::Kind::scatter, loops, std::vector(loops.size(), Role::reduced)};
    for (const auto [kind, number] : op.address) {
      if (kind == ir::AxisSource::Kind::loop) step.roles[number] = Role::batch;
    }
    step.terms = {shift_of(result, formulas(std::span(value.node().operands).subspan(2)), op.address)};
    if (op.combiner) step.combiners = {*op.combiner};
    step.epilogue = formula(value.operand(1));
    step.result = addressed_by_loops(result, op.address, loops);
    builder_.add(std::move(step), row_major(value.operand(1).rank()), false);
  }

  void scan(Value value, const ir::Scan& op) {
    const ir::Shape& loops = value.shape();
    ir::IndexMap in_order = ir::identity_map(value.rank());
    if (op.reversed) in_order[op.axis] = ir::loop(op.axis) * -1 + ir::fixed_index(loops[op.axis] - 1);
    Step step{Step::Kind::scan, loops, std::vector(loops.size(), Role::batch)};
    step.roles[op.axis] = Role::reduced;
    step.terms = {view_of(formula(value.operand(0)), in_order, loops)};
    step.combiners = {op.combiner};
    step.is_exclusive = op.exclusive;
    step.epilogue = {loops};
    step.epilogue.total(0, value.type());
    const Order order = step.terms[0].order();
    step.result = view_of(place_for(value, order), in_order, loops);
    builder_.add(std::move(step), order, true);
  }

  void normalization(Value value, const ops::LayerNormalization& op) {
    const auto parameter = [&](Value given) { return given ? std::optional(formula(given, no_work)) : std::nullopt; };
    const Formula input = formula(value.operand(0));
    const std::optional<Formula> scale = parameter(value.operand(1));
    rows(value, normalization_step(op, input, scale, parameter(value.operand(2))));
  }

  void rows(Value value, Step step) {
    const Order order = step.terms[0].order();
    step.result = place_for(value, order);
    builder_.add(std::move(step), order, true);
  }

  const ir::Graph& graph_;
  ir::Uses uses_;
  PlanBuilder builder_;
  std::unordered_map<Value, std::vector<Place>> unwritten_outputs_;
  std::unordered_map<Value, Formula> formulas_;
  std::unordered_map<Value, Producer> producers_;
};

}  // namespace

bool runs_whole(const ir::Node& node) {
  return node.results[0].element == float32 &&
         (node.as<ops::Softmax>() != nullptr || node.as<ops::LayerNormalization>() != nullptr);
}

Plan make_plan(const ir::Graph& graph) { return Planner(graph).plan(); }

}  // namespace weft::gpu
