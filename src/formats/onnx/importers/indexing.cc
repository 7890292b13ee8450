// Gathers and scatters, and operators that pick elements by their values.
#include "ops/indexing.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tracer.h"
#include "ir/tape.h"
#include "ops/host/sort.h"

namespace weft::onnx {
namespace {

int axis_of(Call& call) { return resolve_axis(call.integer("axis", 0), call.input(0).rank()); }

Value indices_along(Call& call, int axis) {
  return valid_indices(call, call.input(1, index_types), call.input(0).size(axis));
}

// The last axis of the indices holds a position along each axis of the data from `first` on.
Value coordinates_from(Call& call, int first) {
  const Value x = call.input(0);
  const Value given = call.input(1, index_types);
  Value indices = given;
  // The operator refuses any other count of coordinates.
  if (given.rank() == 0 || ir::Tape::is_provisional(given.shape().back())) return indices;
  for (int axis = first; axis < std::min<int64_t>(x.rank(), first + given.shape().back().force()); ++axis) {
    indices =
        provided(call, indices, "index", take(given, given.rank() - 1, axis - first), -x.size(axis), x.size(axis) - 1);
  }
  return indices;
}

Results gather(Call& call) {
  const Value x = call.input(0);
  const int axis = axis_of(call);
  const Value indices = indices_along(call, axis);
  const std::optional<Scalar> only = call.constant(1);
  if (!only) return ir::apply(ops::Gather{axis}, {x, indices});
  // One fixed position is a view, which costs no copy.
  const int64_t index = only->integer();
  return reshape(take(x, axis, index < 0 ? x.size(axis) + index : index),
                 ops::splice(x.shape(), axis, 1, indices.shape()));
}

Results gather_elements(Call& call) {
  return ir::apply(ops::GatherElements{axis_of(call)}, {call.input(0), indices_along(call, axis_of(call))});
}

// Indices without coordinates pick the whole tensor, which is position 0 of a new first axis.
std::pair<Value, Value> with_coordinates(Value x, Value indices) {
  if (indices.rank() == 0 || (indices.shape().back() != 0).holds()) return {x, indices};
  return {with_new_axis(x, 0), zeros_like(indices, splice(indices.shape(), indices.rank() - 1, 1, {1}))};
}

// Each batch axis becomes one more leading coordinate.
Results gather_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1, index_types);
  const int64_t batch_rank = call.integer("batch_dims", 0);
  check(batch_rank >= 0 && batch_rank < std::min(x.rank(), indices.rank()),
        "batch_dims is {}, but must be below the ranks of data ({}) and indices ({})", batch_rank, x.tensor_type(),
        indices.tensor_type());
  const int last = indices.rank() - 1;
  std::vector<Value> coordinates;
  for (int axis = 0; axis < batch_rank; ++axis) {
    check(x.size(axis) == indices.size(axis) || x.size(axis) == 1, "data ({}) and indices ({}) differ on batch axis {}",
          x.tensor_type(), indices.tensor_type(), axis);
    coordinates.push_back(cast(iota(call.graph(), ops::splice(indices.shape(), last, 1, {1}), axis), indices.type()));
  }
  coordinates.push_back(coordinates_from(call, static_cast<int>(batch_rank)));
  const auto [source, all] = with_coordinates(x, concat(std::move(coordinates), last));
  return ir::apply(ops::GatherNd{}, {source, all});
}

// WebNN's scatters only overwrite. One that combines is the same primitive with a combiner.
template <class Op>
Value scatter(Call& call, const Op& op, Value x, Value indices, Value updates) {
  const Value overwritten = ir::apply(op, {x, indices, updates});
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (reduction == "none") return overwritten;
  const auto combined = [&](Combiner combiner, Value target, Value terms) {
    const Value lowered = op.lower(target, indices, terms);
    ir::Scatter primitive = *lowered.as<ir::Scatter>();
    primitive.combiner = combiner;
    return ir::apply(std::move(primitive), lowered.node().operands);
  };
  using enum ir::Combiner;
  if (reduction != "mean") {
    const Combiner combiner =
        reduction == "add" ? sum : (reduction == "mul" ? product : (reduction == "min" ? min : max));
    return cast(combined(combiner, widened(x), widened(updates)), x.type());
  }
  check(x.type() != boolean, "bools have no mean");
  const DataType type = is_float(x.type()) ? float64 : (x.type() == uint64 ? uint64 : int64);
  const auto ones = [&](Value like) { return fill(call.graph(), Scalar::from_integer(type, 1), like.shape()); };
  const Value counts = combined(sum, ones(x), ones(updates));
  const Value sums = combined(sum, cast(x, type), cast(updates, type));
  if (type != int64) return cast(sums / counts, x.type());
  return cast(sums / counts - cast(is_less(map(ScalarOp::rem, {sums, counts}), 0.0), type), x.type());
}

Results scatter_elements(Call& call) {
  return scatter(call, ops::ScatterElements{axis_of(call)}, call.input(0), indices_along(call, axis_of(call)),
                 call.input(2));
}

Results scatter_nd(Call& call) {
  const auto [x, indices] = with_coordinates(call.input(0), coordinates_from(call, 0));
  return reshape(scatter(call, ops::ScatterNd{}, x, indices, call.input(2)), call.input(0).shape());
}

// Position i of a sequence of length n comes from n - 1 - i, and what lies beyond it stays.
Results reverse_sequence(Call& call) {
  const Value x = call.input(0);
  const int64_t time = call.integer("time_axis", 0);
  const int64_t batch = call.integer("batch_axis", 1);
  check(x.rank() >= 2 && (time == 0 || time == 1) && batch == 1 - time,
        "time_axis and batch_axis must be the first two axes of {}", x.tensor_type());
  ops::check_shape({call.input(1, {int64}), "sequence_lens"}, {x.size(batch)});
  const Value lengths = along(in_range(call, "length", call.input(1), 0, x.size(time)), batch, x.rank());
  const Value steps = along(positions(call.graph(), x.size(time)), time, x.rank());
  const Value sources = select(is_less(steps, lengths), lengths - 1.0 - steps, steps);
  return ir::apply(ops::GatherElements{static_cast<int>(time)}, {x, broadcast(sources, x.shape())});
}

Results top_k(Call& call) {
  const Value x = call.input(0, number_types);
  const int axis = resolve_axis(call.integer("axis", -1), x.rank());
  const Dim count = call.opset() < 10 ? call.required<int64_t>("k") : call.size(1);
  check(count >= 0 && count <= x.size(axis), "k is {}, but axis {} of {} has {} elements", count, axis, x.tensor_type(),
        x.size(axis));
  call.ignore("sorted");  // Any order will do if it is 0.
  const int last = x.rank() - 1;
  const Value indices =
      move_axis(ops::host::top_positions(move_axis(x, axis, last), count, call.flag("largest", true)), last, axis);
  return {ir::apply(ops::GatherElements{axis}, {x, indices}), indices};
}

Results non_zero(Call& call) {
  const Value x = call.input(0);
  Value rest = call.tracer().true_positions(x);
  if (x.rank() == 0) return zeros_like(rest, {0, rest.size(0)});
  std::vector<Value> coordinates(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    coordinates[axis] = map(ScalarOp::rem, {rest, size_like(rest, x.size(axis))});
    rest = rest / size_like(rest, x.size(axis));
  }
  coordinates[0] = rest;
  return stack(std::move(coordinates), 0);
}

// The input and the axis to pick along. Without the attribute, the input is flattened.
std::pair<Value, int> input_and_axis(Call& call) {
  const Value x = call.input(0);
  const std::optional<int64_t> axis = call.attribute<int64_t>("axis");
  return axis ? std::pair(x, resolve_axis(*axis, x.rank())) : std::pair(flat(x), 0);
}

Results compress(Call& call) {
  const auto [x, axis] = input_and_axis(call);
  const Value condition = ranked_input(call, 1, 1, {boolean});
  return ops::gather(x, axis, ops::host::true_positions(slice(condition, 0, 0, min(condition.size(0), x.size(axis)))));
}

Results unique(Call& call) {
  const auto [x, axis] = input_and_axis(call);
  const Value rows = reshape(move_axis(x, axis, 0), {x.size(axis), product(splice(x.shape(), axis, 1, {}))});
  const auto [firsts, inverse, counts] = ops::host::distinct_rows(rows, call.flag("sorted", true));
  return {ops::gather(x, axis, firsts), firsts, inverse, counts};
}

}  // namespace

Family indexing_importers() {
  return {
      {"Compress", compress},
      {"Gather", gather},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"NonZero", non_zero},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TopK", top_k},
      {"Unique", unique},
  };
}

}  // namespace weft::onnx
