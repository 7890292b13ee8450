// The operators that find elements by their positions, or give positions. An index out of range fails the run.
#include "ops/indexing.h"

#include "formats/tflite/importers/importers.h"
#include "ir/range_check.h"
#include "ops/host/sort.h"

namespace weft::tflite {
namespace {

using ir::AxisSource;

Value index_input(const Call& call, int position) {
  const Value indices = call.input(position);
  check(is_signed_integer(indices.type()), "the indices are {}, but must be signed integers", indices.tensor_type());
  return cast(indices, bit_width(indices.type()) < 32 ? int32 : indices.type());
}

Value within(const Call& call, Value indices, Dim size) {
  return ir::apply(ir::RangeCheck{call.culprit(), "index", 0, size - 1}, {indices, indices});
}

// The last axis of `indices` runs over the first axes of `shape`.
Value within_shape(const Call& call, Value indices, const Shape& shape) {
  const int last = indices.rank() - 1;
  check(last >= 0 && indices.size(last).force() <= std::ssize(shape), "{} are no indices into {}",
        indices.tensor_type(), shape);
  Value checked = indices;
  for (int axis = 0; axis < indices.size(last).force(); ++axis)
    checked =
        ir::apply(ir::RangeCheck{call.culprit(), "index", 0, shape[axis] - 1}, {checked, take(indices, last, axis)});
  return checked;
}

Results gather(const Call& call) {
  const auto fields = call.fields<wire::GatherFieldsT>();
  const Value x = call.input(0);
  const int axis = resolve_axis(fields.axis, x.rank());
  const Value indices = within(call, index_input(call, 1), x.size(axis));
  const int batch = fields.batch_axes < 0 ? fields.batch_axes + indices.rank() : fields.batch_axes;
  if (batch == 0) return ir::apply(ops::Gather{axis}, {x, indices});
  check(batch > 0 && batch <= axis && batch <= indices.rank(), "it cannot have {} batch axes", batch);
  const Axes shared = ops::axis_range(0, batch);
  check(equal(ops::sizes_of(x, shared), ops::sizes_of(indices, shared)), "{} and {} differ in their batch",
        x.tensor_type(), indices.tensor_type());
  const int added = indices.rank() - batch;
  const Shape shape = splice(x.shape(), axis, 1, splice(indices.shape(), 0, batch, {}));
  ir::Gather picks;
  for (int each = 0; each < x.rank(); ++each)
    picks.address.push_back(each == axis ? AxisSource{AxisSource::Kind::indices, 0}
                                         : AxisSource{AxisSource::Kind::loop, each < axis ? each : each + added - 1});
  return ir::apply(picks, {x, broadcast(indices, shape, joined(shared, ops::axis_range(axis, axis + added)))});
}

// Only the rows that are gathered are dequantised.
Results embed(const Call& call) {
  const Value table = call.input(1);
  check(table.rank() >= 2, "the table is {}, but must have rank 2 or more", table.tensor_type());
  const Value indices = within(call, index_input(call, 0), table.size(0));
  const auto rows = [&](Value x) { return ir::apply(ops::Gather{0}, {x, indices}); };
  if (table.type() == call.result_type()) return rows(table);
  QuantizedValue stored = call.operand(1);
  const std::vector<float> scales = stored.quantization.scales;
  if (scales.size() <= 1 || stored.quantization.axis != 0) {
    stored.quantization.axis += scales.size() > 1 ? indices.rank() - 1 : 0;
    return cast(ops::dequantized({rows(stored.value), stored.quantization}), call.result_type());
  }
  std::vector<int64_t> column(table.rank(), 1);
  column[0] = std::ssize(scales);
  const Value factors = literal(call.graph(), Constant::copy_of({float32, column}, std::as_bytes(std::span(scales))));
  return cast(cast(rows(stored.value), float32) * rows(factors), call.result_type());
}

// `target`, with `updates` combined into the slices that the rows of `indices` name.
Value scattered(Value target, Value indices, Value updates, std::optional<Combiner> combiner) {
  const int points = indices.rank() - 1;
  const int depth = static_cast<int>(indices.shape().back().force());
  ops::check_shape({updates, "the updates"}, splice(target.shape(), 0, depth, splice(indices.shape(), points, 1, {})));
  check(updates.type() == target.type() && (!combiner || target.type() != boolean), "it cannot scatter {}",
        updates.tensor_type());
  ir::Scatter scatter{.combiner = combiner};
  Values operands{target, updates};
  for (int axis = 0; axis < target.rank(); ++axis) {
    scatter.address.push_back(axis < depth ? AxisSource{AxisSource::Kind::indices, axis}
                                           : AxisSource{AxisSource::Kind::loop, points + axis - depth});
    if (axis < depth)
      operands.push_back(broadcast(take(indices, points, axis), updates.shape(), ops::axis_range(0, points)));
  }
  check(depth > 0, "each index must have an element or more");
  return ir::apply(scatter, operands);
}

Value expanded(Value number, const Shape& shape) { return ir::apply(ops::Expand{shape}, {reshaped(number, {})}); }

Results scatter_into_zeros(const Call& call) {
  const Shape shape = call.sizes(2);
  const Value updates = call.input(1);
  return scattered(expanded(ops::zeros_like(updates, {}), shape), within_shape(call, index_input(call, 0), shape),
                   updates, Combiner::sum);
}

Results sparse_to_dense(const Call& call) {
  const Shape shape = call.sizes(1);
  Value indices = index_input(call, 0);
  if (indices.rank() < 2) indices = reshaped(indices, {-1, 1});
  const Value values = ir::apply(ops::Expand{{indices.size(0)}}, {call.input(2)});
  return scattered(expanded(call.input(3), shape), within_shape(call, indices, shape), values, std::nullopt);
}

// A negative segment is dropped, so it goes to a spare row.
Importer by_segment(Combiner combiner) {
  return [combiner](const Call& call) {
    const Value x = call.input(0);
    const Value ids = index_input(call, 1);
    check(ids.rank() <= x.rank() && x.type() != boolean, "{} are not the segments of {}", ids.tensor_type(),
          x.tensor_type());
    const Value last = reduce(Combiner::max, max(ids, -1.0), ops::axis_range(0, ids.rank()));
    const Dim count = call.has(2) ? call.size(2) : call.tracer().contents().demand(last)[0].integer() + 1;
    check(count >= 0, "it cannot have {} segments", count);
    const Value checked = ir::apply(ir::RangeCheck{call.culprit(), "segment", INT32_MIN, count - 1}, {ids, ids});
    const Value rows = select(map(ScalarOp::less, {ids, 0.0}), ops::size_like(ids, count), checked);
    // The kernels start from the finite extremes.
    Scalar start = identity(combiner, x.type());
    constexpr double largest = std::numeric_limits<float>::max();
    if (x.type() == float32) start = Scalar::from_real(float32, std::clamp<double>(start.real(), -largest, largest));
    const Value target = fill(call.graph(), start, splice(x.shape(), 0, ids.rank(), {count + 1}));
    return slice(scattered(target, reshaped(rows, joined(ids.shape(), {1})), x, combiner), 0, 0, count);
  };
}

// The starts are clamped so that the update fits.
Results update_slice(const Call& call) {
  const Value x = call.input(0);
  const Value update = call.input(1, x.rank());
  const Value starts = cast(reshaped(index_input(call, 2), {x.rank()}), int64);
  check(update.type() == x.type(), "{} cannot update {}", update.tensor_type(), x.tensor_type());
  ir::Scatter scatter{.is_distinct = true};
  Values operands{x, update};
  for (int axis = 0; axis < x.rank(); ++axis) {
    check(update.size(axis) <= x.size(axis), "{} does not fit into {}", update.tensor_type(), x.tensor_type());
    const bool is_whole = same(update.size(axis), x.size(axis));
    scatter.address.push_back(is_whole ? AxisSource{AxisSource::Kind::loop, axis}
                                       : AxisSource{AxisSource::Kind::indices, static_cast<int>(operands.size()) - 2});
    if (is_whole) continue;
    const Value start =
        min(max(take(starts, 0, axis), 0.0), size_value(call.graph(), x.size(axis) - update.size(axis)));
    operands.push_back(broadcast(iota(call.graph(), {update.size(axis)}, 0) + start, update.shape(), {axis}));
  }
  return operands.size() == 2 ? update : ir::apply(scatter, operands);
}

Results one_hot(const Call& call) {
  const Value indices = cast(index_input(call, 0), int64);
  const int axis = resolve_axis(call.fields<wire::OneHotFieldsT>().axis, indices.rank() + 1);
  check(call.size(1) >= 0, "the depth is {}", call.size(1));
  const Value places = iota(call.graph(), splice(indices.shape(), axis, 0, {call.size(1)}), axis);
  const Value is_hot = map(ScalarOp::equal, {places, ir::apply(ops::Unsqueeze{{axis}}, {indices})});
  return apply_named("where", {is_hot, reshaped(call.input(2), {}), reshaped(call.input(3), {})});
}

Results reverse_sequences(const Call& call) {
  const auto fields = call.fields<wire::ReversalFieldsT>();
  const Value x = call.input(0);
  const int time = resolve_axis(fields.time_axis, x.rank());
  const int batch = resolve_axis(fields.batch_axis, x.rank());
  const Value given = within(call, reshaped(index_input(call, 1), {x.size(batch)}), x.size(time) + 1);
  const Value lengths = broadcast(cast(given, int64), x.shape(), {batch});
  const Value steps = iota(call.graph(), x.shape(), time);
  return ir::apply(ops::GatherElements{time},
                   {x, select(map(ScalarOp::less, {steps, lengths}), lengths - steps - 1.0, steps)});
}

Results top_k(const Call& call) {
  const Value x = call.input(0);
  const Dim count = call.size(1);
  check(x.rank() > 0 && x.type() != boolean ? count >= 0 && count <= x.shape().back() : false, "{} has no best {}",
        x.tensor_type(), count);
  const Value positions = ops::host::top_positions(x, count, true);
  return Values{ir::apply(ops::GatherElements{x.rank() - 1}, {x, positions}), cast(positions, call.result_type(1))};
}

Results true_coordinates(const Call& call) {
  const Value x = call.input(0);
  check(x.rank() > 0, "its input must not be a scalar");
  Value rest = ir::apply(ops::Unsqueeze{{1}}, {ops::host::true_positions(reshaped(cast(x, boolean), {-1}))});
  Values columns(x.rank());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    columns[axis] = map(ScalarOp::rem, {rest, ops::size_like(rest, x.size(axis))});
    rest = rest / ops::size_like(rest, x.size(axis));
  }
  return concat(columns, 1);
}

Results unique(const Call& call) {
  const Value x = call.input(0, 1);
  const ops::host::Distinct distinct = ops::host::distinct_rows(reshaped(x, {x.size(0), 1}), false);
  return Values{ops::gather(x, 0, distinct.firsts), cast(distinct.inverse, call.result_type(1))};
}

}  // namespace

Family indexing_importers() {
  return {
      {"DYNAMIC_UPDATE_SLICE", update_slice},
      {"EMBEDDING_LOOKUP", embed},
      {"GATHER", gather},
      {"GATHER_ND",
       [](const Call& call) {
         return ir::apply(ops::GatherNd{},
                          {call.input(0), within_shape(call, index_input(call, 1), call.input(0).shape())});
       }},
      {"ONE_HOT", one_hot},
      {"REVERSE_SEQUENCE", reverse_sequences},
      {"SCATTER_ND", scatter_into_zeros},
      {"SEGMENT_SUM", by_segment(Combiner::sum)},
      {"SPARSE_TO_DENSE", sparse_to_dense},
      {"TOPK_V2", top_k},
      {"UNIQUE", unique},
      {"UNSORTED_SEGMENT_MAX", by_segment(Combiner::max)},
      {"UNSORTED_SEGMENT_MIN", by_segment(Combiner::min)},
      {"UNSORTED_SEGMENT_PROD", by_segment(Combiner::product)},
      {"UNSORTED_SEGMENT_SUM", by_segment(Combiner::sum)},
      {"WHERE", true_coordinates},
  };
}

}  // namespace weft::tflite
