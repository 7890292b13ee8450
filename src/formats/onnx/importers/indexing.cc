// Gathers and scatters.
#include "ops/indexing.h"

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

int axis_of(Call& call) { return resolve_axis(call.integer("axis", 0), call.input(0).rank()); }

Results gather(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1, index_types);
  const int axis = axis_of(call);
  const std::optional<Scalar> only = call.constant(1);
  if (!only) return ir::apply(ops::Gather{axis}, {x, indices});
  // One fixed position is a view, which costs no copy.
  const int64_t index = only->integer();
  check(index < x.size(axis) && index >= -x.size(axis), "index {} is out of range for axis {} of {}", index, axis,
        x.tensor_type());
  return reshape(take(x, axis, index < 0 ? x.size(axis) + index : index),
                 ops::splice(x.shape(), axis, 1, indices.shape()));
}

Results gather_elements(Call& call) {
  return ir::apply(ops::GatherElements{axis_of(call)}, {call.input(0), call.input(1, index_types)});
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
  coordinates.push_back(indices);
  return ir::apply(ops::GatherNd{}, {x, concat(std::move(coordinates), last)});
}

// WebNN's scatters only overwrite. One that combines is the same primitive with a combiner.
template <class Op>
Value scatter(Call& call, const Op& op) {
  const Value x = call.input(0);
  const Value indices = call.input(1, index_types);
  const Value updates = call.input(2);
  const Value overwritten = ir::apply(op, {x, indices, updates});
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "min", "max"});
  if (reduction == "none") return overwritten;
  const Value lowered = op.lower(widened(x), indices, widened(updates));
  ir::Scatter primitive = *lowered.as<ir::Scatter>();
  using enum ir::Combiner;
  primitive.combiner = reduction == "add" ? sum : (reduction == "mul" ? product : (reduction == "min" ? min : max));
  return cast(ir::apply(std::move(primitive), lowered.node().operands), x.type());
}

Results scatter_elements(Call& call) { return scatter(call, ops::ScatterElements{axis_of(call)}); }
Results scatter_nd(Call& call) { return scatter(call, ops::ScatterNd{}); }

}  // namespace

Family indexing_importers() {
  return {
      {"Gather", gather},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
  };
}

}  // namespace weft::onnx
