// Resize and Upsample. Where one samples as WebNN's resample2d does, it is that operator, which engines know. Otherwise
// each axis is a gather or an interpolation, at positions that are computed in the graph.
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/tracer.h"
#include "ir/tape.h"
#include "ops/resampling.h"

namespace weft::onnx {
namespace {

using ir::Real;

struct Method {
  std::string_view mode;
  std::string_view coordinates = "asymmetric";
  std::string_view rounding{};  // Before opset 11 there was none: down when enlarging, and up when shrinking.
  double cubic_coefficient = -0.75;
  bool excludes_outside = false;
  bool antialiases = false;
  double extrapolation = 0;
};

// A factor, both on the tape and as a float64 scalar of the graph.
struct Scale {
  Real real;
  Value value;

  // A scale that comes from data is mostly the same in each run, and whole ones have faster kernels, so it gets a
  // guard.
  bool is(Condition fact) const {
    return ir::Tape::depends_on_data(real.bits()) ? static_cast<bool>(fact) : fact.is_certain();
  }
  bool is_whole() const { return is(ir::is_equal(real, round_even(real))); }
  MapOperand operand() const { return real.is_static() ? MapOperand(real.example()) : value; }
};

// How one axis changes.
struct Stretch {
  int axis;
  Dim size;
  std::optional<Scale> scale{};  // Unless it is the new size over the old.
  Value region{};  // float64[2], for tf_crop_and_resize: where the result begins and ends, as parts of the input.
};

bool is_resample2d(const Method& method, const Stretch& stretch, Dim old_size) {
  if (method.antialiases) return false;
  const auto enlarges_evenly = [&] {
    return stretch.scale ? stretch.scale->is_whole() : static_cast<bool>(stretch.size % max(old_size, 1) == 0);
  };
  if (method.mode == "nearest" && method.coordinates == "asymmetric") {
    return (method.rounding == "floor" || method.rounding.empty()) && enlarges_evenly();
  }
  const bool is_centred = method.coordinates == "half_pixel" || method.coordinates == "half_pixel_symmetric" ||
                          (method.coordinates == "pytorch_half_pixel" && static_cast<bool>(stretch.size > 1));
  const bool fills_exactly = !stretch.scale || enlarges_evenly() ||
                             ir::is_equal(stretch.scale->real * Real(old_size), Real(stretch.size)).is_certain();
  return is_centred && fills_exactly &&
         (method.mode == "linear" || (method.mode == "nearest" && method.rounding == "round_prefer_floor"));
}

// float64: where each element of the result lies in the input. Dividing last keeps whole and half positions exact.
Value coordinates(Value image, const Stretch& stretch, std::string_view mode) {
  const Value positions = cast(iota(image.graph(), {stretch.size}, 0), float64);
  const auto number = [&](Dim size) { return cast(size_value(image.graph(), size), float64); };
  const Value in = number(image.size(stretch.axis));
  const Value out = number(stretch.size);
  const auto unscaled = [&](Value x) { return stretch.scale ? x / stretch.scale->operand() : x * in / out; };
  if (stretch.region) {
    const Value first = take(stretch.region, 0, 0) * (in - 1.0);
    const Value length = take(stretch.region, 0, 1) * (in - 1.0) - first;
    return first + (stretch.size == 1 ? (positions + 0.5) * length : positions * length / (out - 1.0));
  }
  if (mode == "asymmetric") return unscaled(positions);
  if (mode == "tf_half_pixel_for_nn") return unscaled(positions + 0.5);
  if (mode == "align_corners") return stretch.size == 1 ? positions : positions * (in - 1.0) / (out - 1.0);
  if (Condition(mode == "pytorch_half_pixel") && stretch.size == 1) return positions;
  const Value centred = unscaled(positions + 0.5) - 0.5;
  return mode == "half_pixel_symmetric" ? centred + (in - unscaled(out)) / 2.0 : centred;
}

Value sample(Value image, int axis, Value position) {
  return ops::gather(image, axis, cast(max(position, 0.0), int64));  // The gather limits it at the far end.
}

Value nearest(Value image, const Stretch& stretch, const Method& method) {
  // A scale such as 0.6 is only near its float32, so a position within that error of a boundary counts as on it.
  const Value x = cast(cast(coordinates(image, stretch, method.coordinates), float32), float64);
  std::string_view rounding = method.rounding;
  if (rounding.empty()) rounding = stretch.scale && ir::is_less(stretch.scale->real, 1.0) ? "ceil" : "floor";
  const double shift = rounding == "round_prefer_floor" ? -0.5 : (rounding == "round_prefer_ceil" ? 0.5 : 0);
  const bool rounds_up = rounding == "ceil" || rounding == "round_prefer_floor";
  return sample(image, stretch.axis, map(rounds_up ? ScalarOp::ceil : ScalarOp::floor, x + shift));
}

// The weight of the input's element at `position`, which is `distance` away by the kernel's measure.
Value weight_of(Value position, Value distance, Dim size, const Method& method) {
  const Value weight =
      method.mode == "cubic" ? cubic_weight(distance, method.cubic_coefficient) : max(1.0 - distance, 0.0);
  return method.excludes_outside ? select(is_within(position, size), weight, 0.0) : weight;
}

// With antialiasing the kernel widens by as much as an axis shrinks, so the number of its taps depends on the sizes.
Value interpolate(Value image, const Stretch& stretch, const Method& method) {
  ir::Graph& graph = image.graph();
  const Dim size = image.size(stretch.axis);
  const auto number = [&](Dim dim) { return cast(size_value(graph, dim), float64); };
  Dim reach = method.mode == "cubic" ? 2 : 1;
  if (method.antialiases)
    reach = reach * max(ceil(stretch.scale ? 1.0 / stretch.scale->real : Real(size) / Real(max(stretch.size, 1))), 1);
  const Value x = with_new_axis(coordinates(image, stretch, method.coordinates), 1);
  const Value taps = map(ScalarOp::floor, x) + (cast(positions(graph, 2 * reach), float64) - number(reach - 1));
  Value distances = map(ScalarOp::abs, x - taps);
  if (method.antialiases) {
    distances = distances * min(stretch.scale ? stretch.scale->value : number(stretch.size) / number(size), 1.0);
  }
  const Value weights = weight_of(taps, distances, size, method);
  const Value shares = weights / with_new_axis(reduce(Combiner::sum, weights, {1}), 1);
  return ir::apply(ops::Interpolate{stretch.axis}, {image, cast(max(min(taps, number(size - 1)), 0.0), int64),
                                                    cast(shares, ops::interpolated_type(image.type()))});
}

Value extrapolate(Value image, Value original, const Stretch& stretch, const Method& method) {
  const Value x = coordinates(original, stretch, method.coordinates);
  const Value is_inside = both(is_at_most(0.0, x), is_at_most(x, size_like(x, original.size(stretch.axis) - 1)));
  return select(along(is_inside, stretch.axis, image.rank()), image, method.extrapolation);
}

Value resized(Value x, std::vector<Stretch> stretches, const Method& method) {
  std::erase_if(stretches, [&](const Stretch& each) {
    return !each.region &&
           (each.scale ? each.scale->is(ir::is_equal(each.scale->real, 1.0)) : same(each.size, x.size(each.axis)));
  });
  if (stretches.empty()) return x;
  if (x.type() == boolean) return cast(resized(cast(x, uint8), std::move(stretches), method), boolean);
  ops::Resample2d op{
      method.mode == "linear" ? InterpolationMode::linear : InterpolationMode::nearest_neighbor, {}, Shape(), {}};
  for (const Stretch& each : stretches) {
    check(each.size == 0 || x.size(each.axis) > 0, "axis {} of X ({}) is empty, so cannot grow", each.axis,
          x.tensor_type());
    if (!is_resample2d(method, each, x.size(each.axis))) continue;
    op.sizes->push_back(each.size);
    op.axes.push_back(each.axis);
  }
  if (op.axes.size() == stretches.size()) return ir::apply(std::move(op), {x});

  Shape shape = x.shape();
  for (const Stretch& each : stretches) shape[each.axis] = each.size;
  const Axes order = ops::resampling_order(x.shape(), shape);
  std::ranges::stable_sort(stretches, {}, [&](const Stretch& each) { return std::ranges::find(order, each.axis); });
  Value image = method.mode == "nearest" ? x : widened(x);
  for (const Stretch& each : stretches) image = (method.mode == "nearest" ? nearest : interpolate)(image, each, method);
  for (const Stretch& each : stretches) image = each.region ? extrapolate(image, x, each, method) : image;
  const bool rounds = is_float(image.type()) && !is_float(x.type());
  return cast(rounds ? map(ScalarOp::round_even, image) : image, x.type());
}

std::vector<Scale> scales_of(Call& call, Value given) {
  const Value all = cast(flat(given), float64);
  std::vector<Scale> scales;
  for (const Element& element : call.tracer().contents().demand(given))
    scales.push_back({element.real(), take(all, 0, std::ssize(scales))});
  return scales;
}

std::vector<Stretch> by_scales(Value x, const Axes& axes, const std::vector<Scale>& scales) {
  std::vector<double> shown;
  for (const Scale& scale : scales) shown.push_back(scale.real.example());
  check(scales.size() == axes.size(), "scales is {}, but must have length {}", shown, axes.size());
  std::vector<Stretch> stretches;
  for (const int axis : axes) {
    const Scale& scale = scales[stretches.size()];
    check(ir::is_less(0.0, scale.real) && !ir::is_less(static_cast<double>(max_elements), scale.real),
          "scales is {}, but each must be positive and finite", shown);
    const Dim size = scale.is_whole() ? x.size(axis) * scale.real.floor()
                                      : (Real(x.size(axis)) * scale.real).rounded_to_float32().floor();
    stretches.push_back({axis, size, scale});
  }
  return stretches;
}

std::vector<Stretch> by_sizes(Value x, const Axes& axes, const Shape& sizes, std::string_view policy) {
  ops::check_list("sizes", sizes, axes.size(), 0);
  std::vector<Stretch> stretches;
  for (const int axis : axes) stretches.push_back({axis, sizes[stretches.size()]});
  if (policy == "stretch" || axes.empty()) return stretches;

  const auto number = [&](Dim size) { return cast(size_value(x.graph(), size), float64); };
  std::optional<Scale> scale;
  for (const Stretch& each : stretches) {
    const Dim old_size = x.size(each.axis);
    check(old_size > 0, "X ({}) is empty, so has no aspect ratio", x.tensor_type());
    const Scale own{Real(each.size) / Real(old_size), number(each.size) / number(old_size)};
    const auto [real, value] = scale.value_or(own);
    scale = policy == "not_larger" ? Scale{min(real, own.real), min(value, own.value)}
                                   : Scale{max(real, own.real), max(value, own.value)};
  }
  for (Stretch& each : stretches) each = {each.axis, (Real(x.size(each.axis)) * scale->real + 0.5).floor(), scale};
  return stretches;
}

Results upsample(Call& call) {
  const Value x = call.input(0);
  const Value given =
      call.opset() < 9 ? vector_of(call.graph(), call.required<Floats>("scales")) : call.input(1, float_types);
  return resized(x, by_scales(x, axis_range(0, x.rank()), scales_of(call, given)),
                 {call.choice("mode", {"nearest", "linear"})});
}

Results resize(Call& call) {
  if (call.opset() < 11) return upsample(call);
  const Method method{call.choice("mode", {"nearest", "linear", "cubic"}),
                      call.choice("coordinate_transformation_mode",
                                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                      call.real("cubic_coeff_a", -0.75F),
                      call.flag("exclude_outside"),
                      call.flag("antialias"),
                      call.real("extrapolation_value", 0)};
  const Value x = call.input(0);
  const std::optional<Shape> listed = call.list("axes");
  const Axes axes = listed ? resolve_axes(*listed, x.rank()) : axis_range(0, x.rank());
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto is_given = [&](int position) {
    return call.optional_input(position) && static_cast<bool>(product(call.input(position).shape()) > 0);
  };
  const bool has_scales = is_given(2);
  check(has_scales != is_given(3), "exactly one of scales and sizes must be given");
  std::vector<Stretch> stretches = has_scales ? by_scales(x, axes, scales_of(call, call.input(2, float_types)))
                                              : by_sizes(x, axes, call.sizes(3), policy);
  if (is_given(1) && method.coordinates == "tf_crop_and_resize") {
    const Dim count = std::ssize(axes);
    ops::check_shape({call.input(1, float_types), "roi"}, {2 * count});
    const Value regions = reshape(cast(call.input(1), float64), {2, count});
    for (size_t index = 0; index < axes.size(); ++index) stretches[index].region = take(regions, 1, index);
  } else {
    check(method.coordinates != "tf_crop_and_resize", "tf_crop_and_resize needs the input roi");
  }
  return resized(x, std::move(stretches), method);
}

}  // namespace

Family resize_importers() {
  return {
      {"Resize", resize},
      {"Upsample", upsample},
  };
}

}  // namespace weft::onnx
