// The operators that move, select or resample elements.
#include "formats/tosa/lowering/lowering.h"
#include "ops/indexing.h"
#include "ops/resampling.h"
#include "ops/shaping.h"
#include "ops/slicing.h"

namespace weft::tosa {
namespace {

Value pad_input(const Site& site) {
  const Integers sides = site.call.input(1).integers();
  const auto padded = [&](Value x, Scalar value) {
    ops::Pad border{.value = value};
    for (size_t side = 0; side < sides.size(); ++side) {
      (side % 2 == 0 ? border.beginning_padding : border.ending_padding).emplace_back(sides[side]);
    }
    return ir::apply(std::move(border), {x});
  };
  const ir::MapOperand value = site.number(2, site.result_type());
  if (!value.value()) return padded(site[0], value.number());
  const Value inside = fill(site[0].graph(), Scalar::highest(boolean), site[0].shape());
  return select(padded(inside, Scalar::lowest(boolean)), padded(site[0], Scalar::from_integer(site.result_type(), 0)),
                value);
}

// Output i lies at (i * d + offset) / n in the input.
Value resize_axis(const Site& site, Value image, int axis) {
  const auto entry = [&](size_t position, int index) { return site.call.input(position).element(index).real(); };
  const double n = entry(1, 2 * axis - 2);
  const double last = static_cast<double>(site.call.input().shape[axis] - 1);
  const Value outputs = iota(image.graph(), {site.call.output().shape[axis]}, 0);
  // One pixel further on, where no position is negative and a division rounds down.
  const Value positions = outputs * entry(1, 2 * axis - 1) + (entry(2, axis - 1) + n);
  const Value next = positions / n;
  const Value fraction = positions - next * n;
  const Value below = max(next - 1.0, 0.0);
  const Value above = min(next, last);
  const auto pixels = [&](Value indices) { return ir::apply(ops::Gather{axis}, {image, indices}); };
  if (site.call.as<kind::Resize>().mode == ResizeMode::nearest) {
    return pixels(select(map(ScalarOp::less, {fraction * 2.0, n}), below, above));
  }
  const Value weights = cast(fraction, image.type());
  if (is_float(image.type())) return ops::interpolate_between(image, axis, below, above, weights / n);
  const auto term = [&](Value indices, Value factors) {
    const Value samples = pixels(indices);
    return samples * broadcast(factors, samples.shape(), {axis});
  };
  const Value first = term(below, n - weights);
  return first + term(above, weights);
}

}  // namespace

Value lower_movement(const Site& site) {
  const Call& call = site.call;
  const auto list = [&](size_t position) { return dims(call.input(position).integers()); };
  // clang-format off
  switch (call.op) {
    case Op::CONCAT: return ir::apply(ops::Concat{call.axis()}, site.values);
    case Op::PAD: return pad_input(site);
    case Op::RESHAPE: return ir::apply(ops::Reshape{list(1)}, {site[0]});
    case Op::REVERSE: return ir::apply(ops::Reverse{ops::Axes{call.axis()}}, {site[0]});
    case Op::SLICE: return ir::apply(ops::Slice{list(1), list(2)}, {site[0]});
    case Op::TILE: return ir::apply(ops::Tile{list(1)}, {site[0]});
    default: break;
  }
  // clang-format on
  const Axes& perms = call.as<kind::Transpose>().perms;
  return ir::apply(ops::Transpose{ops::Axes(perms.begin(), perms.end())}, {site[0]});
}

Value lower_indexing(const Site& site) {
  const Value indices = broadcast(site[1], {site[1].size(0), site[1].size(1), site[0].size(2)}, {0, 1});
  if (site.call.op == Op::GATHER) return ir::apply(ops::GatherElements{1}, {site[0], indices});
  return ir::apply(ops::ScatterElements{1}, {site[0], indices, site[2]});
}

Value lower_resize(const Site& site) {
  const bool blends = site.call.as<kind::Resize>().mode == ResizeMode::bilinear;
  const Value image = blends ? widened(cast(site[0], site.result_type())) : site[0];
  return cast(resize_axis(site, resize_axis(site, image, 2), 1), site.result_type());
}

}  // namespace weft::tosa
