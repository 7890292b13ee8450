// Operators that read an image at points that are themselves data, and those of object detectors.
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "ops/host/detection.h"

namespace weft::onnx {
namespace {

using ops::host::RegionPooling;

struct Sampler {
  std::string_view mode = "linear";
  std::string_view padding = "zeros";
  bool aligns_corners = false;

  // The image is [batch, channel, ...], and there are coordinates [batch, point] in pixels for each of its other axes.
  // Gives [batch, channel, point].
  Value operator()(Value image, const std::vector<Value>& coordinates) const {
    std::vector<Tap> taps = taps_along(coordinates[0], image.size(2));
    for (int axis = 3; axis < image.rank(); ++axis) {
      const std::vector<Tap> inner = taps_along(coordinates[axis - 2], image.size(axis));
      for (const Tap& outer : std::exchange(taps, {})) {
        const Value row = outer.pixel * size_like(outer.pixel, image.size(axis));
        for (const Tap& each : inner) taps.push_back({row + each.pixel, outer.weight * each.weight});
      }
    }
    const Value pixels = reshape(image, {image.size(0), image.size(1), product(std::span(image.shape()).subspan(2))});
    const Shape shape{image.size(0), image.size(1), coordinates[0].size(1)};
    const ir::Gather read{{{.number = 0}, {.number = 1}, {ir::AxisSource::Kind::indices, 0}}};
    Value sum;
    for (const auto& [pixel, weight] : taps) {
      sum = plus(ir::apply(read, {pixels, broadcast(pixel, shape, {0, 2})}) *
                     broadcast(cast(weight, image.type()), shape, {0, 2}),
                 sum);
    }
    return sum;
  }

 private:
  struct Tap {
    Value pixel;
    Value weight;
  };

  std::vector<Tap> taps_along(Value x, Dim size) const {
    if (padding == "border") x = min(max(x, -2.0), size_like(x, size + 1));  // So that infinity finds the border too.
    if (mode == "nearest") {
      return {tap(map(ScalarOp::round_even, x), fill(x.graph(), Scalar::from_real(x.type(), 1), x.shape()), size)};
    }
    const int reach = mode == "cubic" ? 2 : 1;
    std::vector<Tap> taps;
    const Value below = map(ScalarOp::floor, x);
    for (int offset = 1 - reach; offset <= reach; ++offset) {
      const Value distance = map(ScalarOp::abs, x - below - static_cast<double>(offset));
      taps.push_back(
          tap(below + static_cast<double>(offset), reach == 1 ? 1.0 - distance : cubic_weight(distance, -0.75), size));
    }
    return taps;
  }

  Tap tap(Value position, Value weight, Dim size) const {
    if (padding == "zeros") weight = select(is_within(position, size), weight, 0.0);
    if (padding == "reflection") {  // About the outer pixels' centres, or else their edges.
      const MapOperand period = size_like(position, max(aligns_corners ? 2 * size - 2 : 2 * size, 1));
      const double shift = aligns_corners ? 0 : 0.5;
      const Value phase = map(ScalarOp::rem, {map(ScalarOp::abs, position + shift), period});
      position = min(phase, period - phase) - shift;
    }
    return {cast(min(max(position, 0.0), size_like(position, size - 1)), int64), weight};
  }
};

Results grid_sample(Call& call) {
  const Value x = call.input(0);
  const Value grid = widened(call.input(1, float_types));
  check(x.rank() >= 3 && grid.rank() == x.rank() ? grid.size(0) == x.size(0) && grid.shape().back() == x.rank() - 2
                                                 : false,
        "grid ({}) must have a coordinate for each spatial axis of X ({}), and the same batch",
        call.input(1).tensor_type(), x.tensor_type());
  const std::string_view mode = call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const Sampler sample{mode.starts_with("bi") ? mode.substr(2) : mode,
                       call.choice("padding_mode", {"zeros", "border", "reflection"}), call.flag("align_corners")};
  const Shape points(grid.shape().begin() + 1, grid.shape().end() - 1);
  std::vector<Value> coordinates;
  for (int axis = 2; axis < x.rank(); ++axis) {  // The grid has the innermost first, from -1 to 1.
    const Value part = reshape(take(grid, grid.rank() - 1, x.rank() - 1 - axis), {x.size(0), product(points)}) + 1.0;
    coordinates.push_back(sample.aligns_corners ? part * 0.5 * size_like(part, x.size(axis) - 1)
                                                : (part * size_like(part, x.size(axis)) - 1.0) * 0.5);
  }
  const Value image = is_float(x.type()) || mode == "nearest" ? widened(x) : cast(x, float64);
  const Value samples = sample(x.type() == boolean ? cast(x, float32) : image, coordinates);
  return cast(reshape(samples, splice(points, 0, 0, {x.size(0), x.size(1)})), x.type());
}

Results affine_grid(Call& call) {
  const Value theta = widened(call.input(0, float_types));
  const Shape sizes = call.sizes(1);
  check(sizes.size() == 4 || sizes.size() == 5, "size is {}, but must have length 4 or 5", sizes);
  const Shape plane(sizes.begin() + 2, sizes.end());
  const int rank = static_cast<int>(plane.size());
  ops::check_shape({theta, "theta"}, {sizes[0], rank, rank + 1});
  const bool aligns_corners = call.flag("align_corners");
  std::vector<Value> coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Value steps = cast(iota(call.graph(), plane, axis), float64) * 2.0;
    const Value scaled = aligns_corners ? steps / size_like(steps, max(plane[axis] - 1, 1))
                                        : (steps + 1.0) / size_like(steps, plane[axis]);
    coordinates.push_back(flat(cast(scaled - 1.0, theta.type())));
  }
  coordinates.push_back(fill(call.graph(), Scalar::from_real(theta.type(), 1), {product(plane)}));
  const Value grid = contract(stack(std::move(coordinates), 1), "pk", theta, "nck", "npc");
  return cast(reshape(grid, splice(grid.shape(), 1, 1, plane)), call.input(0).type());
}

// Each group of channels is sampled at its own moved windows, and the samples are multiplied with the filter.
Results deform_conv(Call& call) {
  const DataType type = call.input(0, float_types).type();
  const Value x = widened(call.input(0));
  const Value filter = widened(call.input(1, {type}));
  const ops::Window window = filter_window(call, x, filter);
  const int rank = x.rank() - 2;
  const Dim groups = call.integer("group", 1);
  const Dim movers = call.integer("offset_group", 1);
  check(groups > 0 && movers > 0, "group and offset_group must be 1 or more");
  check(filter.size(1) * groups == x.size(1) && filter.size(0) % groups == 0 && x.size(1) % movers == 0,
        "the channels of X ({}) and W ({}) do not divide into these groups", x.tensor_type(), filter.tensor_type());
  const Shape kernel(filter.shape().begin() + 2, filter.shape().end());
  Shape plane;
  for (int axis = 0; axis < rank; ++axis) plane.push_back(window[axis].positions(x.size(2 + axis)));
  const Dim batch = x.size(0);
  const Dim taps = product(kernel);
  const Dim pixels = product(plane);
  const auto per_tap = [&](int position, std::string_view name, Dim count) {
    ops::check_shape({call.input(position, {type}), name}, splice(plane, 0, 0, {batch, movers * taps * count}));
    return reshape(widened(call.input(position)), {batch * movers, taps, count, pixels});
  };

  std::vector<Value> coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const ops::Slide& slide = window[axis];
    const Value starts = flat(iota(call.graph(), plane, axis)) * static_cast<double>(slide.stride);
    const Value reaches =
        with_new_axis(flat(iota(call.graph(), kernel, axis)), 1) * static_cast<double>(slide.dilation);
    const Value regular = cast(starts + reaches - size_like(starts, slide.before), x.type());
    coordinates.push_back(
        reshape(take(per_tap(2, "offset", rank), 2, axis) + regular, {batch * movers, taps * pixels}));
  }
  Value samples = Sampler()(reshape(x, splice(x.shape(), 0, 2, {batch * movers, x.size(1) / movers})), coordinates);
  if (call.optional_input(4)) samples = samples * reshape(per_tap(4, "mask", 1), {batch * movers, 1, taps * pixels});
  const Dim depth = filter.size(1) * taps;
  const Value products = contract(reshape(filter, {groups, filter.size(0) / groups, depth}), "gok",
                                  reshape(samples, {batch, groups, depth, pixels}), "ngkp", "ngop");
  const Value y = reshape(products, splice(plane, 0, 0, {batch, filter.size(0)}));
  const Value bias = widened(call.optional_input(3, {type}));
  ops::check_shape({bias, "B"}, {filter.size(0)});
  return cast(bias ? y + along(bias, 1, y.rank()) : y, type);
}

Results non_max_suppression(Call& call) {
  Value boxes = ranked_input(call, 0, 3, {float32});
  const Value scores = ranked_input(call, 1, 3, {float32});
  ops::check_shape({boxes, "boxes"}, {scores.size(0), scores.size(2), 4});
  if (call.flag("center_point_box")) {
    const Value centres = slice(boxes, 2, 0, 2);
    const Value halves = slice(boxes, 2, 2, 2) * 0.5;
    boxes = ir::concat({centres - halves, centres + halves}, 2);
  }
  const auto limit = [&](int position, Scalar otherwise) {
    return call.optional_input(position) ? call.scalar_input(position, {otherwise.type()})
                                         : fill(call.graph(), otherwise, {});
  };
  return ops::host::suppress_overlaps(boxes, scores, limit(2, Scalar::from_integer(int64, 0)), limit(3, Scalar()),
                                      limit(4, Scalar::lowest(float32)));
}

Value pooled(Call& call, const RegionPooling& pooling, Value regions, Value owners) {
  const Value x = ranked_input(call, 0, 4, float_types);
  check(x.size(2) > 0 && x.size(3) > 0, "X ({}) has no pixels", x.tensor_type());
  check(pooling.height > 0 && pooling.width > 0, "the result would be {} by {}, but must not be empty", pooling.height,
        pooling.width);
  return cast(move_axis(ops::host::pool_regions(pooling, move_axis(widened(x), 1, 3), regions, owners), 3, 1),
              x.type());
}

Results roi_align(Call& call) {
  const Value owners = ranked_input(call, 2, 1, {int64});
  const Value regions = call.input(1, float_types);
  ops::check_shape({regions, "rois"}, {owners.size(0), 4});
  const bool is_centred = call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                                            {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const RegionPooling pooling{
      call.choice("mode", {"avg", "max"}) == "avg" ? RegionPooling::Mode::average : RegionPooling::Mode::max_term,
      call.integer("output_height", 1), call.integer("output_width", 1), call.integer("sampling_ratio", 0),
      !is_centred};
  const Value scaled = widened(regions) * call.real("spatial_scale", 1) - (is_centred ? 0.5 : 0);
  return pooled(call, pooling, cast(scaled, float64), owners);
}

Results max_roi_pool(Call& call) {
  const Value regions = widened(ranked_input(call, 1, 2, float_types));
  ops::check_shape({regions, "rois"}, {regions.size(0), 5});
  const auto shape = call.required<Integers>("pooled_shape");
  check(shape.size() == 2, "pooled_shape is {}, but must have length 2", shape);
  return pooled(call, {RegionPooling::Mode::max_pixel, shape[0], shape[1], 0, true},
                cast(slice(regions, 1, 1, 4) * call.real("spatial_scale", 1), float64),
                cast(take(regions, 1, 0), int64));
}

}  // namespace

Value cubic_weight(Value distance, double a) {
  const Value near = (distance * (a + 2) - (a + 3)) * distance * distance + 1.0;
  const Value far = (((distance - 5.0) * distance + 8.0) * distance - 4.0) * a;
  return select(is_less(distance, 1.0), near, select(is_less(distance, 2.0), far, 0.0));
}

Family sampling_importers() {
  return {
      {"AffineGrid", affine_grid},
      {"DeformConv", deform_conv},
      {"GridSample", grid_sample},
      {"MaxRoiPool", max_roi_pool},
      {"NonMaxSuppression", non_max_suppression},
      {"RoiAlign", roi_align},
      {"com.microsoft.GridSample", grid_sample},
  };
}

}  // namespace weft::onnx
