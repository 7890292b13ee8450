// Resize and Upsample. Where one samples as WebNN's resample2d does, it is that operator, which engines know. Otherwise
// each axis is a few gathers, at positions that are computed in the graph.
#include <cmath>

#include "formats/onnx/importers/common.h"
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
};

// How one axis changes.
struct Stretch {
  int axis;
  Dim size;
  std::optional<double> scale{};  // Unless it is the new size over the old.
};

bool is_whole(double number) { return number == std::floor(number); }

bool is_resample2d(const Method& method, const Stretch& stretch, Dim old_size) {
  const auto enlarges_evenly = [&] {
    return stretch.scale ? is_whole(*stretch.scale) : static_cast<bool>(stretch.size % max(old_size, 1) == 0);
  };
  if (method.mode == "nearest" && method.coordinates == "asymmetric") {
    return (method.rounding == "floor" || method.rounding.empty()) && enlarges_evenly();
  }
  const bool is_centred = method.coordinates == "half_pixel" || method.coordinates == "half_pixel_symmetric" ||
                          (method.coordinates == "pytorch_half_pixel" && static_cast<bool>(stretch.size > 1));
  const bool fills_exactly = !stretch.scale || enlarges_evenly() ||
                             (old_size.is_plain() && is_whole(*stretch.scale * static_cast<double>(old_size.force())));
  return is_centred && fills_exactly &&
         (method.mode == "linear" || (method.mode == "nearest" && method.rounding == "round_prefer_floor"));
}

// float64: where each element of the result lies in the input. Dividing last keeps whole and half positions exact.
Value coordinates(Value image, const Stretch& stretch, std::string_view mode) {
  const Value positions = cast(iota(image.graph(), {stretch.size}, 0), float64);
  const auto number = [&](Dim size) { return cast(size_value(image.graph(), size), float64); };
  const Value in = number(image.size(stretch.axis));
  const Value out = number(stretch.size);
  const auto unscaled = [&](Value x) { return stretch.scale ? x / *stretch.scale : x * in / out; };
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
  if (rounding.empty()) rounding = stretch.scale.value_or(1) < 1 ? "ceil" : "floor";
  const double shift = rounding == "round_prefer_floor" ? -0.5 : (rounding == "round_prefer_ceil" ? 0.5 : 0);
  const bool rounds_up = rounding == "ceil" || rounding == "round_prefer_floor";
  return sample(image, stretch.axis, map(rounds_up ? ScalarOp::ceil : ScalarOp::floor, x + shift));
}

// Keys's kernel, at a distance of at most 2.
Value cubic_weight(Value distance, double a) {
  const Value near = (distance * (a + 2) - (a + 3)) * distance * distance + 1.0;
  const Value far = (((distance - 5.0) * distance + 8.0) * distance - 4.0) * a;
  return select(map(ScalarOp::less, {distance, 1.0}), near, far);
}

Value interpolate(Value image, const Stretch& stretch, const Method& method) {
  const Value x = coordinates(image, stretch, method.coordinates);
  const int reach = method.mode == "cubic" ? 2 : 1;
  std::vector<std::pair<Value, Value>> taps;  // Positions and weights.
  Value total;
  for (int offset = 1 - reach; offset <= reach; ++offset) {
    const Value position = map(ScalarOp::floor, x) + static_cast<double>(offset);
    const Value distance = map(ScalarOp::abs, x - position);
    Value weight = reach == 1 ? 1.0 - distance : cubic_weight(distance, method.cubic_coefficient);
    if (method.excludes_outside) {
      const Value inside = min(max(position, 0.0), ops::size_like(position, image.size(stretch.axis) - 1));
      weight = select(map(ScalarOp::equal, {position, inside}), weight, 0.0);
    }
    total = total ? total + weight : weight;
    taps.emplace_back(position, weight);
  }
  Value sum;
  for (const auto& [position, weight] : taps) {
    const Value samples = sample(image, stretch.axis, position);
    const Value term = samples * broadcast(cast(weight / total, image.type()), samples.shape(), {stretch.axis});
    sum = sum ? sum + term : term;
  }
  return sum;
}

Value resized(Value x, std::vector<Stretch> stretches, const Method& method) {
  std::erase_if(stretches,
                [&](const Stretch& each) { return each.scale.value_or(1) == 1 && same(each.size, x.size(each.axis)); });
  if (stretches.empty()) return x;
  if (method.mode != "nearest" && !is_float(x.type())) {
    fail(ErrorKind::unsupported, "mode {} is not supported on {}, for which ONNX defines no rounding",
         quote(method.mode), x.type());
  }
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

  // Gathering along an inner axis is the slow step, so it comes first, while an enlarged image is still small.
  std::ranges::sort(stretches, std::greater(), &Stretch::axis);
  Value image = method.mode == "nearest" ? x : widened(x);
  for (const Stretch& each : stretches) image = (method.mode == "nearest" ? nearest : interpolate)(image, each, method);
  return cast(image, x.type());
}

std::vector<double> scales_input(Call& call, int position) {
  std::vector<double> scales;
  for (const Element& element : call.contents(position, float_types)) scales.push_back(element.force().real());
  return scales;
}

std::vector<Stretch> by_scales(Value x, const Axes& axes, const std::vector<double>& scales) {
  check(scales.size() == axes.size(), "scales is {}, but must have length {}", scales, axes.size());
  std::vector<Stretch> stretches;
  for (const int axis : axes) {
    const double scale = scales[stretches.size()];
    check(scale > 0 && scale <= max_elements, "scales is {}, but each must be positive and finite", scales);
    const Dim size = is_whole(scale) ? x.size(axis) * static_cast<int64_t>(scale)
                                     : (Real(x.size(axis)) * scale).rounded_to_float32().floor();
    stretches.push_back({axis, size, scale});
  }
  return stretches;
}

std::vector<Stretch> by_sizes(Value x, const Axes& axes, const Shape& sizes, std::string_view policy) {
  ops::check_list("sizes", sizes, axes.size(), 0);
  std::vector<Stretch> stretches;
  for (const int axis : axes) stretches.push_back({axis, sizes[stretches.size()]});
  if (policy == "stretch" || axes.empty()) return stretches;

  std::vector<double> ratios;
  for (const Stretch& each : stretches) {
    check(x.size(each.axis) > 0, "X ({}) is empty, so has no aspect ratio", x.tensor_type());
    ratios.push_back((Real(each.size) / Real(x.size(each.axis))).force());
  }
  const double scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (Stretch& each : stretches) each = {each.axis, (Real(x.size(each.axis)) * scale + 0.5).floor(), scale};
  return stretches;
}

Results upsample(Call& call) {
  const Value x = call.input(0);
  const Floats listed = call.opset() < 9 ? call.required<Floats>("scales") : Floats();
  const std::vector<double> scales =
      call.opset() < 9 ? std::vector<double>(listed.begin(), listed.end()) : scales_input(call, 1);
  return resized(x, by_scales(x, axis_range(0, x.rank()), scales), {call.choice("mode", {"nearest", "linear"})});
}

Results resize(Call& call) {
  if (call.opset() < 11) return upsample(call);
  const Method method{
      call.choice("mode", {"nearest", "linear", "cubic"}),
      call.choice("coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                     "align_corners", "asymmetric", "tf_half_pixel_for_nn"}),
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      call.real("cubic_coeff_a", -0.75F), call.flag("exclude_outside")};
  if (call.flag("antialias")) fail(ErrorKind::unsupported, "antialias is 1, which is not supported");
  // These two serve only tf_crop_and_resize.
  call.optional_input(1);
  call.ignore("extrapolation_value");

  const Value x = call.input(0);
  const std::optional<Shape> listed = call.list("axes");
  const Axes axes = listed ? resolve_axes(*listed, x.rank()) : axis_range(0, x.rank());
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto is_given = [&](int position) {
    return call.optional_input(position) && static_cast<bool>(product(call.input(position).shape()) > 0);
  };
  const bool has_scales = is_given(2);
  check(has_scales != is_given(3), "exactly one of scales and sizes must be given");
  return resized(x, has_scales ? by_scales(x, axes, scales_input(call, 2)) : by_sizes(x, axes, call.sizes(3), policy),
                 method);
}

}  // namespace

Family resize_importers() {
  return {
      {"Resize", resize},
      {"Upsample", upsample},
  };
}

}  // namespace weft::onnx
