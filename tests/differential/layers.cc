#include "differential/layers.h"

#include <algorithm>

#include "ops/convolution.h"
#include "ops/lowering.h"
#include "ops/matrix.h"
#include "ops/pooling.h"

namespace weft::differential {
namespace {

using ir::Combiner;
using ir::Dim;
using ir::ScalarOp;
using ir::Shape;
using ir::Value;

Value with_an_axis(Value x) { return x.rank() > 0 ? x : reshape(x, {1}); }

// A tensor that broadcasts to `x`: whole, along one axis, or along some.
Value partner(Maker& maker, Value x) {
  Shape shape = x.shape();
  const int kind = maker.below(3);
  const int kept = maker.of({1, x.rank() - 1});
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (kind == 1 ? axis != kept : kind == 2 && maker.one_in(2)) shape[axis] = 1;
  }
  return maker.tensor(x.type(), shape);
}

// Wild ones too.
Value indices(Maker& maker, const Shape& shape) {
  const DataType type = maker.of({int32, int64, uint32});
  return maker.tensor(type, shape) * static_cast<double>(maker.of({1, 1, 5, 1000}));
}

struct Windows {
  Windows(Maker& maker, Value image) {
    const bool is_padded = !maker.one_in(3);
    for (int axis = 2; axis < 4; ++axis) {
      const int64_t size = maker.of({1, 1, 2, 3, 3, 5});
      strides.push_back(maker.of({1, 1, 2, 3}));
      dilations.push_back(maker.of({1, 1, 1, 2}));
      sizes.emplace_back(size);
      const Dim lacking = max((size - 1) * dilations.back() + 1 - image.size(axis), 0);
      padding.emplace_back(is_padded ? maker.below(3) : 0);
      padding.push_back((image.size(axis) >= 9).is_certain() ? Dim(is_padded ? maker.below(3) : 0) : lacking);
    }
  }

  Shape sizes, padding;
  std::vector<int64_t> strides, dilations;
};

int64_t some_divisor(Maker& maker, int64_t number) {
  int64_t divisor = maker.of<int64_t>({1, 1, 1, 2, 4, number, number});
  while (number % divisor != 0) --divisor;
  return divisor;
}

// What contractions fuse.
Value finish(Maker& maker, Value x) {
  for (int count = maker.below(4); count > 0; --count) x = combine(maker, x);
  return x;
}

}  // namespace

Value move(Maker& maker, Value x) {
  x = with_an_axis(x);
  const int axis = maker.below(x.rank());
  const Dim size = x.size(axis);
  const Scalar filler = Scalar::from_integer(x.type(), maker.below(2));
  switch (maker.below(8)) {
    case 0:
      return slice(x, axis, size - 1, size, -1);
    case 1:
      return slice(x, axis, 0, divide_up(size, 2), 2);
    case 2:
      return reshape(x, ops::splice(x.shape(), 0, axis + 1, {product(std::span(x.shape()).first(axis + 1))}));
    case 3:
      return same(size % 2, 0) ? reshape(x, ops::splice(x.shape(), axis, 1, {2, size / 2})) : x;
    case 4: {
      const Value other = maker.tensor(x.type(), ops::splice(x.shape(), axis, 1, {maker.size(0, 3)}));
      return ir::concat({other, x, other}, axis);
    }
    case 5: {
      Shape before(x.rank());
      Shape after(x.rank());
      for (const int padded : {axis, maker.below(x.rank())}) {
        before[padded] = maker.between(-1, 2);
        after[padded] = maker.between(1, 2);
      }
      return pad(x, before, after, filler);
    }
    case 6: {  // Reversed, strided and padded at once.
      ir::IndexMap map = ir::identity_map(x.rank());
      map[axis] = ir::loop(axis) * -2 + ir::fixed_index(size + 1);
      return view(x, map, x.shape(), filler);
    }
    default:
      return transpose(x, maker.permutation(x.rank()));
  }
}

Value combine(Maker& maker, Value x) {
  const auto number = static_cast<double>(maker.between(0, 3));
  switch (maker.below(9)) {
    case 0:
      return max(x, -number);
    case 1:
      return min(x, 6 * number);
    case 2:
      return x * number;
    case 3:
      return x * partner(maker, x);
    case 4:
      return x - partner(maker, x);
    case 5:
      return select(map(ScalarOp::less, {x, partner(maker, x)}), x + x, number);
    case 6:
      return x.rank() > 0 ? x + cast(wrap(iota(maker.graph, x.shape(), maker.below(x.rank()))), x.type()) : x;
    default:
      return partner(maker, x) + x;
  }
}

Value reduce(Maker& maker, Value x) {
  std::vector<int> axes = maker.permutation(x.rank());
  axes.resize(std::min(x.rank(), maker.of({1, 1, 2, 8})));
  const Combiner combiner = maker.of({Combiner::sum, Combiner::sum, Combiner::product, Combiner::min, Combiner::max});
  if (combiner == Combiner::product)
    return ir::reduce(
        combiner,
        select(map(ScalarOp::less, {x, 0.0}), Scalar::from_integer(x.type(), -1), Scalar::from_integer(x.type(), 1)),
        axes);
  if (combiner == Combiner::sum) return ir::reduce(combiner, x, axes);
  // The extreme of no elements is infinite.
  return maker.one_in(2) ? cast(wrap(ir::reduce(combiner, x, axes, true)), x.type())
                         : max(min(ir::reduce(combiner, x, axes), 7.0), -7.0);
}

Value scan(Maker& maker, Value x) {
  x = with_an_axis(x);
  const Combiner combiner = maker.of({Combiner::sum, Combiner::sum, Combiner::max});
  return ir::apply(
      ir::Scan{combiner, maker.below(x.rank()), combiner == Combiner::sum && maker.one_in(2), maker.one_in(2)}, {x});
}

Value gather(Maker& maker, Value x) {
  x = with_an_axis(x);
  const int axis = maker.below(x.rank());
  if (maker.one_in(2) && x.rank() < 6) {
    return ops::gather(x, axis, indices(maker, maker.shape(maker.below(3), x.size(axis).example() + 1)));
  }
  ir::Gather gather;
  std::vector<Value> operands{x};
  for (int other = 0; other < x.rank(); ++other) {
    const bool is_indexed = other == axis || maker.one_in(4);
    gather.address.push_back({is_indexed ? ir::AxisSource::Kind::indices : ir::AxisSource::Kind::loop,
                              is_indexed ? static_cast<int>(operands.size()) - 1 : other});
    if (is_indexed) operands.push_back(indices(maker, x.shape()));
  }
  return ir::apply(gather, operands);
}

Value scatter(Maker& maker, Value x) {
  x = with_an_axis(x);
  const int axis = maker.below(x.rank());
  const Shape shape = ops::splice(x.shape(), axis, 1, {maker.size(0, 5)});
  ir::Scatter scatter{.combiner = maker.of<std::optional<Combiner>>({{}, {}, Combiner::sum, Combiner::max})};
  for (int other = 0; other < x.rank(); ++other) scatter.address.push_back({.number = other});
  scatter.address[axis] = {ir::AxisSource::Kind::indices, 0};
  const Value where = maker.one_in(2) ? indices(maker, shape) : broadcast(indices(maker, {shape[axis]}), shape, {axis});
  return ir::apply(scatter, {x, maker.tensor(x.type(), shape), where});
}

Value multiply(Maker& maker, Value x) {
  if (x.rank() < 2) x = reshape(x, {1, product(x.shape())});
  const int64_t rows = product(std::span(x.shape()).first(x.rank() - 1)).example();
  const int64_t most = std::clamp(20000 / std::max(rows, int64_t{1}), int64_t{1}, int64_t{150});
  const Dim columns = maker.one_in(4) ? maker.size(0, most) : maker.width(most);
  const Shape batch = maker.one_in(2) ? Shape() : Shape(x.shape().begin(), x.shape().end() - 2);
  const Value weights = maker.tensor(x.type(), ops::splice(batch, std::ssize(batch), 0, {x.shape().back(), columns}));
  return finish(maker, ir::apply(ops::Matmul{}, {x, weights}));
}

Value convolve(Maker& maker, Value x) {
  const Windows windows(maker, x);
  const int64_t channels = x.size(1).force();
  const int64_t groups = some_divisor(maker, channels);
  const int64_t outputs =
      groups * (groups == channels && !maker.one_in(5) ? 1 : maker.width(std::max(80 / groups, int64_t{2})));
  const Value filter = maker.tensor(x.type(), {outputs, channels / groups, windows.sizes[0], windows.sizes[1]});
  const Value bias = maker.one_in(2) ? maker.tensor(x.type(), {outputs}) : Value();
  return finish(maker,
                ir::apply(ops::Conv2d{windows.padding, windows.strides, windows.dilations, groups}, {x, filter, bias}));
}

Value convolve_transposed(Maker& maker, Value x) {
  const Windows windows(maker, x);
  const int64_t groups = some_divisor(maker, x.size(1).force());
  const Value filter =
      maker.tensor(x.type(), {x.size(1), maker.width(groups > 2 ? 2 : 20), windows.sizes[0], windows.sizes[1]});
  const Shape padding{windows.sizes[0] / 2, 0, 0, windows.sizes[1] / 2};
  return ir::apply(
      ops::ConvTranspose2d{
          .padding = padding, .strides = windows.strides, .dilations = windows.dilations, .groups = groups},
      {x, filter});
}

Value pool(Maker& maker, Value x) {
  const Windows windows(maker, x);
  const ops::Pooling kind = maker.of({ops::Pooling::average, ops::Pooling::max});
  const Value pooled =
      ir::apply(ops::Pool2d{kind, windows.sizes, windows.padding, windows.strides, windows.dilations}, {x});
  // An average is made whole again, and the maximum of nothing but padding finite.
  return kind == ops::Pooling::average ? map(ScalarOp::floor, pooled * 4.0) : max(pooled, -9.0);
}

Value channels_last_input(Maker& maker, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  std::vector<int> axes = ops::axis_range(0, rank - 1);
  axes.insert(axes.begin() + 1, rank - 1);
  return transpose(maker.input(float32, ops::splice(ops::splice(shape, 1, 1, {}), rank - 1, 0, {shape[1]})), axes);
}

Value image(Maker& maker, int64_t channels, int64_t side) {
  const Dim batch = maker.one_in(3) ? maker.size(0, 2) : 1;
  const Dim height = maker.size(1, side);
  const Dim width = maker.size(1, side);
  const int64_t depth = maker.width(channels);
  return maker.one_in(2) ? maker.tensor(float32, {batch, depth, height, width})
                         : transpose(maker.tensor(float32, {batch, height, width, depth}), {0, 3, 1, 2});
}

}  // namespace weft::differential
