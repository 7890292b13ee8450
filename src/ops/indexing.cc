#include "ops/indexing.h"

#include "ir/tape.h"
#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

using Address = std::vector<ir::AxisSource>;

void check_elements(const Argument& input, const Argument& indices, int axis) {
  check_axis(input, axis);
  check(indices.rank() == input.rank(), "{} must have the rank of {}", indices, input);
  for (int other = 0; other < input.rank(); ++other) {
    check(Dim(other) == axis || indices.size(other) <= input.size(other), "{} is longer than {} along axis {}", indices,
          input, other);
  }
}

void check_other_axes_match(Operands operands, int axis) {
  check_shape({operands[1], "indices"}, splice(operands[0].shape(), axis, 1, {operands[1].size(axis)}));
}

Address element_address(int rank, int axis) {
  Address address;
  for (int other = 0; other < rank; ++other) address.push_back({.number = other});
  address[axis] = {ir::AxisSource::Kind::indices, 0};
  return address;
}

// The shape of what the indices of gatherND and scatterND pick.
Shape picked_shape(const Argument& input, const Argument& indices) {
  check(!ir::Tape::is_provisional(indices.shape().back()), "the last size of {} decides a rank, so cannot be free",
        indices);
  const int64_t depth = indices.shape().back().force();
  check(depth >= 1 && depth <= input.rank(), "the last size of {} must be from 1 to the rank of {}", indices, input);
  return splice(input.shape(), 0, static_cast<int>(depth), {indices.shape().begin(), indices.shape().end() - 1});
}

// Appends an index operand for each coordinate in `indices`, and gives the address that uses them.
Address add_coordinates(Value input, Value indices, std::vector<Value>& operands) {
  const Shape shape = picked_shape({input, "input"}, {indices, "indices"});
  const int outer = indices.rank() - 1;
  const int depth = static_cast<int>(indices.size(outer).force());
  Address address;
  for (int axis = 0; axis < depth; ++axis) {
    address.push_back({ir::AxisSource::Kind::indices, axis});
    operands.push_back(broadcast(take(indices, outer, axis), shape, axis_range(0, outer)));
  }
  for (int axis = depth; axis < input.rank(); ++axis) address.push_back({.number = outer + axis - depth});
  return address;
}

}  // namespace

Shape Gather::infer(Argument input, Argument indices) const {
  check_axis(input, axis);
  return splice(input.shape(), axis, 1, indices.shape());
}

Value Gather::lower(Value input, Value indices) const { return gather(input, axis, indices); }

Shape GatherElements::infer(Argument input, Argument indices) const {
  check_elements(input, indices, axis);
  return indices.shape();
}

void GatherElements::check_webnn(Operands operands) const { check_other_axes_match(operands, axis); }

Value GatherElements::lower(Value input, Value indices) const {
  return ir::apply(ir::Gather{element_address(input.rank(), axis)}, {input, indices});
}

Shape GatherNd::infer(Argument input, Argument indices) const { return picked_shape(input, indices); }

Value GatherNd::lower(Value input, Value indices) const {
  std::vector<Value> operands{input};
  Address address = add_coordinates(input, indices, operands);
  return ir::apply(ir::Gather{std::move(address)}, std::move(operands));
}

Shape ScatterElements::infer(Argument input, Argument indices, Argument updates) const {
  check_elements(input, indices, axis);
  check_shape(updates, indices.shape());
  return input.shape();
}

void ScatterElements::check_webnn(Operands operands) const { check_other_axes_match(operands, axis); }

Value ScatterElements::lower(Value input, Value indices, Value updates) const {
  return ir::apply(ir::Scatter{element_address(input.rank(), axis), {}, is_distinct}, {input, updates, indices});
}

Shape ScatterNd::infer(Argument input, Argument indices, Argument updates) const {
  check_shape(updates, picked_shape(input, indices));
  return input.shape();
}

Value ScatterNd::lower(Value input, Value indices, Value updates) const {
  std::vector<Value> operands{input, updates};
  Address address = add_coordinates(input, indices, operands);
  return ir::apply(ir::Scatter{std::move(address)}, std::move(operands));
}

constinit const Definition Gather::definition = define<Gather>();
constinit const Definition GatherElements::definition = define<GatherElements>();
constinit const Definition GatherNd::definition = define<GatherNd>();
constinit const Definition ScatterElements::definition = define<ScatterElements>();
constinit const Definition ScatterNd::definition = define<ScatterNd>();

Family indexing_family() {
  return {&Gather::definition, &GatherElements::definition, &GatherNd::definition, &ScatterElements::definition,
          &ScatterNd::definition};
}

}  // namespace weft::ops
