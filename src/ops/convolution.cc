#include "ops/convolution.h"

#include <map>
#include <numeric>

#include "base/budget.h"
#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/window.h"

namespace weft::ops {
namespace {

struct Geometry {
  Layout image;
  Layout filter;
  Window window;
  int64_t groups;
  int grouped_axis;  // The filter's axis that has the channels of every group.
};

template <class Op>
Geometry geometry_of(const Op& op, Value filter) {
  const Layout layout(show(op.filter_layout), filter.rank());
  return {image_layout(op.input_layout, filter.rank()), layout,
          make_window(sizes_of(filter, layout.spatial), op.padding, op.strides, op.dilations), op.groups,
          std::is_same_v<Op, Conv2d> ? layout.outer : layout.channel};
}

void check_operands(const Argument& input, const Argument& filter, const Geometry& geometry) {
  check(input.rank() == filter.rank(), "{} must have the rank of {}", filter, input);
  check(geometry.groups > 0, "groups is {}, but must be 1 or more", geometry.groups);
}

void check_equal_groups(const Argument& filter, const Geometry& geometry) {
  check(filter.size(geometry.grouped_axis) % geometry.groups == 0, "axis {} of {} does not divide into {} groups",
        geometry.grouped_axis, filter, geometry.groups);
}

// The filter without the taps at each end that meet only padding, as a dilation wider than the image leaves them.
Value without_idle_taps(Value image, Value filter, Geometry& geometry) {
  for (size_t index = 0; index < geometry.window.size(); ++index) {
    Slide& slide = geometry.window[index];
    const Dim length = image.size(geometry.image.spatial[index]);
    if (!is_static(Shape{length, slide.size, slide.before, slide.after})) continue;
    const Dim last_start = (slide.positions(length) - 1) * slide.stride - slide.before;
    const Dim first = max(divide_up(-last_start, slide.dilation), 0);
    const Dim end = min(divide_up(length + slide.before, slide.dilation), slide.size);
    if (first >= end) continue;
    filter = slice(filter, geometry.filter.spatial[index], first, end - first);
    slide.before = slide.before - first * slide.dilation;
    slide.after = slide.after - (slide.size - end) * slide.dilation;
    slide.size = end - first;
  }
  return filter;
}

// One contraction of the padded image with the filter.
Value convolve(Value image, Value filter, Geometry geometry) {
  filter = without_idle_taps(image, filter, geometry);
  const auto& [from, by, window, groups, grouped_axis] = geometry;
  const int spatial_rank = static_cast<int>(window.size());
  const int group_loops = groups > 1 ? 1 : 0;
  // The result's loops follow the image's axes, with one for the group before the channel's.
  const auto result_loop = [&](int axis) { return axis + (axis >= from.channel ? group_loops : 0); };
  const int rank = image.rank() + group_loops;
  const int input_channel = rank;

  Shape result = image.shape();
  ir::Contract contract{ir::Loops{Shape(rank + 1 + spatial_rank), rank}, ir::IndexMap(image.rank()),
                        ir::IndexMap(image.rank())};
  Shape& sizes = contract.loops.sizes;
  for (int index = 0; index < spatial_rank; ++index) {
    const int axis = from.spatial[index];
    const int tap = input_channel + 1 + index;
    result[axis] = sizes[result_loop(axis)] = window[index].positions(image.size(axis));
    sizes[tap] = window[index].size;
    contract.lhs[axis] = window[index].index(result_loop(axis), tap);
    contract.rhs[by.spatial[index]] = ir::loop(tap);
  }
  const auto per_group = [&](int axis) {
    return axis == grouped_axis ? filter.size(axis) / groups : filter.size(axis);
  };
  result[from.channel] = per_group(by.outer) * groups;
  sizes[from.outer] = image.size(from.outer);
  sizes[result_loop(from.channel)] = per_group(by.outer);
  sizes[input_channel] = per_group(by.channel);
  contract.lhs[from.outer] = ir::loop(from.outer);
  contract.lhs[from.channel] = ir::loop(input_channel);
  contract.rhs[by.outer] = ir::loop(result_loop(from.channel));
  contract.rhs[by.channel] = ir::loop(input_channel);

  Axes spatial = from.spatial;
  if (groups > 1) {
    sizes[from.channel] = groups;
    contract.lhs.insert(contract.lhs.begin() + from.channel, ir::loop(from.channel));
    contract.rhs.insert(contract.rhs.begin() + grouped_axis, ir::loop(from.channel));
    image = reshape(image, splice(image.shape(), from.channel, 1, {groups, sizes[input_channel]}));
    filter = reshape(filter, splice(filter.shape(), grouped_axis, 1, {groups, per_group(grouped_axis)}));
    for (int& axis : spatial) axis = result_loop(axis);
  }
  image = padded(image, spatial, window, Scalar::from_integer(image.type(), 0));
  return reshape(ir::apply(std::move(contract), {image, filter}), std::move(result));
}

Value add_bias(Value result, Value bias, int channel_axis) {
  return bias ? result + broadcast(bias, result.shape(), {channel_axis}) : result;
}

Shape transposed_shape(const ConvTranspose2d& op, Value input, Value filter, const Geometry& geometry) {
  const size_t spatial_rank = geometry.window.size();
  if (op.output_padding) check_list("outputPadding", *op.output_padding, spatial_rank, 0);
  if (op.output_sizes) check_list("outputSizes", *op.output_sizes, spatial_rank, 1);
  Shape shape = input.shape();
  shape[geometry.image.channel] = filter.size(geometry.filter.outer) * op.groups;
  for (size_t index = 0; index < spatial_rank; ++index) {
    const Slide& slide = geometry.window[index];
    Dim& size = shape[geometry.image.spatial[index]];
    const Dim least = (size - 1) * slide.stride + (slide.span() - slide.before - slide.after);
    if (op.output_sizes) {
      size = (*op.output_sizes)[index];
      check(size >= least && size < least + slide.stride, "outputSizes is {}, but entry {} must be from {} to {}",
            *op.output_sizes, index, least, least + slide.stride - 1);
    } else {
      const Dim extra = op.output_padding ? (*op.output_padding)[index] : 0;
      check(extra < slide.stride, "outputPadding has {}, but must be below the stride, {}", extra, slide.stride);
      size = least + extra;
      check(size > 0, "the padding leaves nothing of axis {} of the result", geometry.image.spatial[index]);
    }
  }
  return shape;
}

// Along one axis, input i and tap k meet at output i * stride + k * dilation - before. So the outputs of one phase
// (position modulo the stride) are a plain convolution with every so many taps, reversed. This splits the spatial axes
// from `index` on into phases, and interleaves their results into `shape`.
Value convolve_phases(Value image, Value filter, Geometry geometry, const Shape& shape, size_t index) {
  if (index == geometry.window.size()) return convolve(image, filter, geometry);
  const Slide slide = geometry.window[index];
  const int axis = geometry.image.spatial[index];
  const int64_t taps = slide.size.force();
  const int64_t common = std::gcd(slide.stride, slide.dilation);
  const int64_t tap_step = slide.stride / common;
  // A stride far longer than the result must not cost memory for phases that are then cut off.
  const int64_t period = shape[axis] < slide.stride ? shape[axis].force() : slide.stride;
  const Dim rows = divide_up(shape[axis], period);

  check_limit(&Limits::nodes, image.graph().node_count() + std::min(taps, tap_step));
  std::map<int64_t, int64_t> first_taps;  // By phase. Other phases meet no tap, and are zero.
  for (int64_t tap = 0; tap < std::min(taps, tap_step); ++tap) {
    const int64_t phase = ((Dim(tap) * slide.dilation - slide.before) % slide.stride).force();
    if (phase < period) first_taps[phase] = tap;
  }

  const auto with_phases = [&](Dim count) { return splice(shape, axis, 1, {rows, count}); };
  std::vector<Value> parts;
  int64_t next_phase = 0;
  const auto skip_to = [&](int64_t phase) {
    if (phase > next_phase) parts.push_back(zeros_like(image, with_phases(phase - next_phase)));
    next_phase = phase + 1;
  };
  for (const auto& [phase, first_tap] : first_taps) {
    skip_to(phase);
    const int64_t count = (taps - 1 - first_tap) / tap_step + 1;
    const int64_t last_tap = first_tap + (count - 1) * tap_step;
    Slide& plain = geometry.window[index];
    plain = {count, (Dim(last_tap) * slide.dilation - slide.before - phase) / slide.stride, 0, 1,
             slide.dilation / common};
    plain.after = rows - plain.positions(image.size(axis));
    const Value reversed = slice(filter, geometry.filter.spatial[index], last_tap, count, -tap_step);
    const Value part = convolve_phases(image, reversed, geometry, splice(shape, axis, 1, {rows}), index + 1);
    parts.push_back(reshape(part, with_phases(1)));
  }
  skip_to(period);
  const Value interleaved = reshape(concat(std::move(parts), axis + 1), splice(shape, axis, 1, {rows * period}));
  return slice(interleaved, axis, 0, shape[axis]);
}

}  // namespace

Shape Conv2d::infer(Argument input, Argument filter, Argument bias) const {
  const Geometry geometry = geometry_of(*this, filter);
  check_operands(input, filter, geometry);
  check_equal_groups(filter, geometry);
  const Dim input_channels = input.size(geometry.image.channel);
  const Dim filter_channels = filter.size(geometry.filter.channel);
  check(filter_channels * groups == input_channels,
        "{} has {} input channels in each of {} groups, but input has {}; change groups or filterLayout so that they "
        "match",
        filter, filter_channels, groups, input_channels);
  check_fits(input, geometry.image.spatial, geometry.window);
  Shape shape = input.shape();
  shape[geometry.image.channel] = filter.size(geometry.filter.outer);
  for (size_t index = 0; index < geometry.window.size(); ++index) {
    Dim& size = shape[geometry.image.spatial[index]];
    size = geometry.window[index].positions(size);
  }
  check_shape(bias, {shape[geometry.image.channel]});
  return shape;
}

Value Conv2d::lower(Value input, Value filter, Value bias) const {
  const Geometry geometry = geometry_of(*this, filter);
  return add_bias(convolve(input, filter, geometry), bias, geometry.image.channel);
}

Shape ConvTranspose2d::infer(Argument input, Argument filter, Argument bias) const {
  const Geometry geometry = geometry_of(*this, filter);
  check_operands(input, filter, geometry);
  const Dim input_channels = input.size(geometry.image.channel);
  const Dim filter_channels = filter.size(geometry.filter.channel);
  check(filter_channels == input_channels,
        "{} has {} input channels, but input has {}; change filterLayout so that they match", filter, filter_channels,
        input_channels);
  Shape shape = transposed_shape(*this, input, filter, geometry);
  check_shape(bias, {shape[geometry.image.channel]});
  return shape;
}

Value ConvTranspose2d::lower(Value input, Value filter, Value bias) const {
  const Geometry geometry = geometry_of(*this, filter);
  // WebNN requires that the call be accepted whatever the groups are, but gives unequal ones no meaning.
  check_equal_groups({filter, "filter"}, geometry);
  const Shape shape = transposed_shape(*this, input, filter, geometry);
  return add_bias(convolve_phases(input, filter, geometry, shape, 0), bias, geometry.image.channel);
}

constinit const Definition Conv2d::definition = define<Conv2d>();
constinit const Definition ConvTranspose2d::definition = define<ConvTranspose2d>();

Family convolution_family() { return {&Conv2d::definition, &ConvTranspose2d::definition}; }

}  // namespace weft::ops
