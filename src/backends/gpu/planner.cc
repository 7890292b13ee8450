// Decides which nodes share a kernel, and how the tensors between kernels are laid out.
#include "backends/gpu/planner.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "backends/gpu/operators.h"
#include "backends/gpu/producer.h"
#include "ir/rewrite.h"

namespace weft::gpu {
namespace {

using ir::Value;
using plan::row_major;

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
  Planner(const ir::Graph& graph, Precision precision, Rounding rounding)
      : graph_(graph), uses_(graph), narrowing_(graph, uses_, precision, rounding) {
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
    if (const auto* op = value.as<passes::WeightOnlyContract>()) return weight_only_contract(value, *op);
    if (const auto* op = value.as<ops::Attention>()) return attention(value, *op);
    rows(value);
  }

  void set(Value value, Place place) {
    formulas_.insert_or_assign(value, cast_of(read_of(std::move(place)), value.type()));
  }

  Place store(Value value, Formula formula, const Order& order) {
    formula.narrow_to(narrowing_.stored_type(value, formula));
    return builder_.store(std::move(formula), order);
  }

  void set(Value value, Producer producer, std::optional<DataType> factor_type = {}) {
    producer.set_label(value.node().label);
    producer.set_factor_type(factor_type);
    producers_.emplace(value, std::move(producer));
  }

  // Stores the value first if it is a producer, or is too much to fuse.
  const Formula& formula(Value value, int most_work = any_work, int most_reads = max_reads / 2) {
    if (auto entry = producers_.extract(value)) {
      Producer& producer = entry.mapped();
      set(value, producer.store(narrowing_.stored_type(value, producer.epilogue()), builder_));
    }
    const Formula& known = formulas_.at(value);
    if (known.work > most_work || known.memory_reads() > most_reads || known.expression.length() > max_instructions) {
      set(value, store(value, known, known.order()));
    }
    return formulas_.at(value);
  }

  // An operand of a matmul. It is stored first if that rounds it for the tensor cores.
  const Formula& factor(Value value) {
    const Formula& known = formula(value, tile_work);
    if (narrowing_.stored_type(value, known) != known.exact_type()) set(value, store(value, known, known.order()));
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
    Formula source = formula(value, any_work, INT32_MAX);
    source.narrow_to(result.type);
    const bool is_worth_reading =
        source.work > no_work && (!source.may_overflow || narrowing_.declared_type(value) == result.type);
    builder_.store(std::move(source), result, false);
    if (is_worth_reading) set(value, result);
  }

  // An output is computed where it belongs, and in its own type.
  Place place_for(Value value, DataType type, const Order& order) {
    const auto outputs = unwritten_outputs_.find(value);
    const bool is_output = outputs != unwritten_outputs_.end();
    Place place = is_output ? outputs->second.back() : builder_.allocate({type, value.shape()}, order);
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
      return epilogue.memory_reads() <= max_reads / 2 && epilogue.expression.length() <= max_instructions &&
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
      const Place copy = store(value, source, row_major(value.operand(0).rank()));
      set(value, plan::dense(copy.storage, {copy.type, shape}, row_major(value.rank())));
    }
  }

  // A few parts that no kernel is about to write, such as the halves of a rotary embedding, stay a formula.
  bool joins_lazily(Value value) const {
    const auto is_light = [&](Value part) {
      return formulas_.contains(part) && formulas_.at(part).memory_reads() <= max_reads / 3 &&
             formulas_.at(part).expression.length() <= max_instructions / 3;
    };
    const std::vector<Value>& parts = value.node().operands;
    return parts.size() <= 3 && !unwritten_outputs_.contains(value) && std::ranges::all_of(parts, is_light);
  }

  void concat(Value value, int axis) {
    if (joins_lazily(value)) {
      formulas_.emplace(value, concat_of(formulas(value.node().operands), axis, value.shape()));
      return;
    }
    std::vector<Place> layouts;
    for (const Value part : value.node().operands) {
      if (const auto producer = producers_.find(part); producer != producers_.end()) {
        layouts.push_back(producer->second.layout());
      } else if (const Place* place = formulas_.at(part).main_place()) {
        layouts.push_back(*place);
      }
    }
    const auto largest = std::ranges::max_element(layouts, {}, plan::typical_count);
    const Place result = place_for(value, narrowing_.declared_type(value),
                                   layouts.empty() ? row_major(value.rank()) : order_of(*largest));
    ir::Dim start = 0;
    for (const Value part : value.node().operands) {
      store_in(slice_of(result, axis, start, part.size(axis)), part);
      start = start + part.size(axis);
    }
  }

  void contract(Value value, const ir::Contract& op) {
    const Formula left = factor(value.operand(0));
    const Formula right = factor(value.operand(1));
    set(value, Producer::contraction(op, left, right, builder_), Narrowing::for_matmul(left, right));
  }

  void weight_only_contract(Value value, const passes::WeightOnlyContract& op) {
    using enum passes::WeightOnlyContract::Operand;
    std::vector<std::optional<Formula>> operands;
    for (const Value operand : value.node().operands)
      operands.push_back(operand ? std::optional(operands.empty() ? factor(operand) : formula(operand, no_work))
                                 : std::nullopt);
    const Unpacking terms = unpacking_of(op, builder_.store(*operands[codes], row_major(2)), operands);
    set(value, Producer::contraction(terms.contract, terms.left, terms.right, builder_),
        narrowing_.for_codes(*operands[a], *operands[scales]));
  }

  void reduce(Value value, const ir::Reduce& op) {
    set(value,
        Producer::reduction(op, formula(value.operand(0), repeats(op.map, op.loops.sizes) ? no_work : any_work)));
  }

  void gather(Value value, const ir::Gather& op) {
    const Formula source = formula(value.operand(0), tile_work);
    formulas_.emplace(value, gather_of(source, formulas(std::span(value.node().operands).subspan(1)), op.address));
  }

  // Unless all are distinct, only updates that differ along a loop of the address are sure to go to different elements.
  void scatter(Value value, const ir::Scatter& op) {
    const Place result = place_for(value, value.type(), row_major(value.rank()));
    // The target may have other readers, for whom this storage will not do.
    const Formula target = formula(value.operand(0));
    builder_.store(target, result, false);
    const ir::Shape& loops = value.operand(1).shape();
    Step step{Step::Kind::scatter, loops, std::vector(loops.size(), op.is_distinct ? Role::batch : Role::reduced)};
    for (const auto [kind, number] : op.address) {
      if (kind == ir::AxisSource::Kind::loop) step.roles[number] = Role::batch;
    }
    step.terms = {shift_of(result, formulas(std::span(value.node().operands).subspan(2)), op.address)};
    if (op.combiner) step.combiners = {*op.combiner};
    step.epilogue = formula(value.operand(1));
    step.result = addressed_by_loops(result, op.address, loops);
    const auto kind_of = [&](const Place& place) { return builder_.plan().storages[place.storage].kind; };
    const Read* copied = target.sole_read();
    const bool may_be_in_place =
        copied != nullptr && kind_of(copied->place) == Storage::Kind::input && kind_of(result) == Storage::Kind::output;
    if (may_be_in_place) step.replaced = builder_.allocate({value.type(), loops}, row_major(value.operand(1).rank()));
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
    step.result = view_of(place_for(value, value.type(), order), in_order, loops);
    builder_.add(std::move(step), order, true);
  }

  void rows(Value value) {
    std::vector<std::optional<Formula>> operands;
    for (const Value operand : value.node().operands) {
      operands.push_back(operand ? std::optional(formula(operand, operands.empty() ? any_work : no_work))
                                 : std::nullopt);
    }
    set(value, Producer::rows(rows_step(value.node(), operands)));
  }

  void attention(Value value, const ops::Attention& op) {
    std::vector<std::optional<Formula>> operands;
    for (const Value operand : value.node().operands) {
      const bool is_factor = operands.size() <= ops::Attention::value;
      operands.push_back(!operand ? std::nullopt
                                  : std::optional(is_factor ? factor(operand) : formula(operand, any_work, 2)));
    }
    set(value, Producer::attention(attention_step(op, operands), value.shape()),
        narrowing_.for_attention(value, *operands[0], *operands[1], *operands[2]));
  }

  const ir::Graph& graph_;
  ir::Uses uses_;
  Narrowing narrowing_;
  PlanBuilder builder_;
  std::unordered_map<Value, std::vector<Place>> unwritten_outputs_;
  std::unordered_map<Value, Formula> formulas_;
  std::unordered_map<Value, Producer> producers_;
};

}  // namespace

Plan make_plan(const ir::Graph& graph, Precision precision, Rounding rounding) {
  return Planner(graph, precision, rounding).plan();
}

}  // namespace weft::gpu
