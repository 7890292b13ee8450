#include "ops/pooling.h"

#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/window.h"

namespace weft::ops {
namespace {

constexpr std::array signatures{Signature("averagePool2d", {{"input", floats, image_rank}}),
                                Signature("l2Pool2d", {{"input", floats, image_rank}}),
                                Signature("maxPool2d", {{"input", numbers, image_rank}})};
constexpr auto poolings = define_kinds<Pool2d>(signatures);

struct PoolGeometry {
  PoolGeometry(const Pool2d& op, Value input)
      : spatial(image_layout(op.layout, input.rank()).spatial), plane(sizes_of(input, spatial)) {
    if (op.window_dimensions) check_list("windowDimensions", *op.window_dimensions, spatial.size(), 1);
    if (op.output_sizes) check_list("outputSizes", *op.output_sizes, spatial.size(), 1);
    window = make_window(op.window_dimensions.value_or(plane), op.padding, op.strides, op.dilations);
    output = op.output_sizes ? *op.output_sizes : positions(op.output_shape_rounding);
  }

  Shape positions(RoundingType rounding) const {
    Shape counts;
    for (size_t index = 0; index < window.size(); ++index)
      counts.push_back(window[index].positions(plane[index], rounding));
    return counts;
  }

  bool is_whole_plane() const {
    for (size_t index = 0; index < window.size(); ++index) {
      if (!same(window[index].size, plane[index]) || window[index].dilation != 1) return false;
    }
    return !has_padding(window);
  }

  Axes spatial;
  Shape plane;
  Window window;
  Shape output;
};

// Combines each position of the window, padding the image with the combiner's identity.
Value pool(Combiner combiner, Value image, const Axes& spatial, const Window& window, const Shape& output) {
  ir::Reduce reduce{combiner, ir::Loops{image.shape(), image.rank()}, ir::identity_map(image.rank())};
  for (size_t index = 0; index < window.size(); ++index) {
    reduce.map[spatial[index]] = window[index].index(spatial[index], reduce.loops.count());
    reduce.loops.sizes[spatial[index]] = output[index];
    reduce.loops.sizes.push_back(window[index].size);
  }
  return ir::apply(std::move(reduce), {padded(image, spatial, window, identity(combiner, image.type()))});
}

// Lengthens the trailing padding to the end of the last window.
Window with_overhang(const PoolGeometry& geometry) {
  Window window = geometry.window;
  for (size_t index = 0; index < window.size(); ++index) {
    Slide& slide = window[index];
    if (same(geometry.output[index], slide.positions(geometry.plane[index]))) continue;
    const Dim end = (geometry.output[index] - 1) * slide.stride + slide.span();
    slide.after = max(slide.after, end - slide.before - geometry.plane[index]);
  }
  return window;
}

// How many elements count in each window of `sums`: the same windows summed over a plane of ones.
ir::MapOperand counts(Value sums, const PoolGeometry& geometry, bool counts_padding) {
  Window window = with_overhang(geometry);
  Shape plane = geometry.plane;
  Dim full = 1;
  for (size_t index = 0; index < window.size(); ++index) {
    full = full * window[index].size;
    if (!counts_padding) continue;
    const Slide& given = geometry.window[index];
    plane[index] = plane[index] + (given.before + given.after);
    window[index].before = 0;
    window[index].after = window[index].after - given.after;
  }
  if (!has_padding(window)) return size_like(sums, full);
  const Value ones = fill(sums.graph(), Scalar::from_integer(sums.type(), 1), plane);
  const Value counted = pool(Combiner::sum, ones, axis_range(0, ones.rank()), window, geometry.output);
  return broadcast(max(counted, 1.0), sums.shape(), geometry.spatial);
}

}  // namespace

const Definition& Pool2d::definition() const { return poolings.at(static_cast<size_t>(kind)); }

Shape Pool2d::infer(Argument input) const {
  const PoolGeometry geometry(*this, input);
  check_fits(input, geometry.spatial, geometry.window, output_sizes ? RoundingType::ceil : output_shape_rounding);
  if (output_sizes) {
    const Shape least = geometry.positions(RoundingType::floor);
    const Shape most = geometry.positions(RoundingType::ceil);
    for (size_t index = 0; index < least.size(); ++index) {
      check(geometry.output[index] >= least[index] && geometry.output[index] <= most[index],
            "outputSizes is {}, but must be {} or {}", geometry.output, least, most);
    }
  }
  return splice(input.shape(), geometry.spatial[0], input.rank() - 2, geometry.output);
}

void Pool2d::check_webnn(Operands operands) const {
  const PoolGeometry geometry(*this, operands[0]);
  const Shape least = geometry.positions(RoundingType::floor);
  const Shape most = geometry.positions(RoundingType::ceil);
  check(equal(geometry.output, least) || equal(geometry.output, most), "outputSizes is {}, but must be {} or {}",
        geometry.output, least, most);
}

Value Pool2d::lower(Value input) const {
  const PoolGeometry geometry(*this, input);
  const Combiner combiner = kind == Pooling::max ? Combiner::max : Combiner::sum;
  const Value terms = kind == Pooling::l2 ? input * input : input;
  Value result =
      geometry.is_whole_plane()
          ? reshape(reduce(combiner, terms, geometry.spatial), reduced_shape(input.shape(), geometry.spatial, true))
          : pool(combiner, terms, geometry.spatial, with_overhang(geometry), geometry.output);
  if (kind == Pooling::average) return result / counts(result, geometry, counts_padding);
  return kind == Pooling::l2 ? map(ScalarOp::sqrt, result) : result;
}

Family pooling_family() { return family_of(poolings); }

}  // namespace weft::ops
