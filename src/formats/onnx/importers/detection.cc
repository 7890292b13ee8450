// The operators of object detectors.
#include "ops/host/detection.h"

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

using ops::host::RegionPooling;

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

Family detection_importers() {
  return {{"MaxRoiPool", max_roi_pool}, {"NonMaxSuppression", non_max_suppression}, {"RoiAlign", roi_align}};
}

}  // namespace weft::onnx
