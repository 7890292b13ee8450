// Operators that pick elements by their values.
#include "formats/onnx/importers/common.h"
#include "ops/host/sort.h"
#include "ops/indexing.h"

namespace weft::onnx {
namespace {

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
  Value rest = ops::host::true_positions(flat(cast(x, boolean)));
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

Family selection_importers() {
  return {{"Compress", compress}, {"NonZero", non_zero}, {"TopK", top_k}, {"Unique", unique}};
}

}  // namespace weft::onnx
