// The ends of detectors: decoding boxes, and non-maximum suppression.
#include "ops/host/detection.h"

#include <flatbuffers/flexbuffers.h>

#include "formats/tflite/importers/importers.h"
#include "ops/slicing.h"

namespace weft::tflite {
namespace {

// A custom operator's fields, which are a FlexBuffer of one map.
class CustomFields {
 public:
  explicit CustomFields(std::span<const uint8_t> stored) : bytes_(stored.begin(), stored.end()) {
    std::vector<uint8_t> visited;
    if (!flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size(), &visited) || !flexbuffers::GetRoot(bytes_).IsMap())
      fail(ErrorKind::invalid_file, "its options are damaged");
  }

  double number(const char* name, std::optional<double> otherwise = {}) const {
    const flexbuffers::Reference field = flexbuffers::GetRoot(bytes_).AsMap()[name];
    if (field.IsNumeric() || field.IsBool()) return field.AsDouble();
    if (!otherwise) fail(ErrorKind::invalid_file, "it has no number {}", quote(name));
    return *otherwise;
  }

  int64_t count(const char* name, std::optional<double> otherwise = {}) const {
    const double found = number(name, otherwise);
    check(found >= 1 && found <= INT32_MAX, "{} is {}, but must be 1 or more", name, found);
    return static_cast<int64_t>(found);
  }

 private:
  std::vector<uint8_t> bytes_;  // Aligned.
};

// Each box is an offset and a logarithmic size, relative to its anchor. Both are y, x, height and width.
Value decoded_corners(Value codes, Value anchors, const CustomFields& fields) {
  const auto pair = [&](Value x, int first) { return slice(x, 1, first, 2); };
  const auto scales = [&](const char* y, const char* x) {
    const auto at = [&](int64_t index) { return Scalar::from_real(float32, fields.number(index == 0 ? y : x)); };
    return literal(codes.graph(), Constant::generate({float32, {2}}, at));
  };
  const Value centres = pair(codes, 0) / scales("y_scale", "x_scale") * pair(anchors, 2) + pair(anchors, 0);
  const Value halves = map(ScalarOp::exp, pair(codes, 2) / scales("h_scale", "w_scale")) * 0.5 * pair(anchors, 2);
  return ir::concat({centres - halves, centres + halves}, 1);
}

// The first classes, which num_classes leaves over, are the background.
Results post_process(const Call& call) {
  const CustomFields fields(call.op().custom_fields);
  const Shape& codes = call.input(0, 3).shape();
  const Shape& scores = call.input(1, 3).shape();
  const int64_t classes = fields.count("num_classes");
  check(codes[0] == 1 && scores[0] == 1 && codes[1] == scores[1] && codes[2] >= 4 && scores[2] >= classes,
        "it takes one image's boxes, with {} scores or more for each, but has {} and {}", classes, codes, scores);
  ops::check_shape({call.input(2), "the anchors"}, {codes[1], 4});
  const auto floats = [&](int position) { return cast(call.real(position), float32); };
  const ops::host::Detecting detecting{
      fields.count("max_detections"), fields.count("max_classes_per_detection"),
      fields.number("use_regular_nms", 0) != 0 ? fields.count("detections_per_class", 100) : 0,
      static_cast<float>(fields.number("nms_iou_threshold")), static_cast<float>(fields.number("nms_score_threshold"))};
  Values results = ops::host::best_detections(detecting, decoded_corners(take(floats(0), 0, 0), floats(2), fields),
                                              slice(take(floats(1), 0, 0), 1, scores[2] - classes, classes));
  for (Value& list : std::span(results).first(3)) list = ir::apply(ops::Unsqueeze{{0}}, {list});
  return results;
}

// The indices are padded with zeros to the most that there could be.
Results suppress(const Call& call) {
  const auto scalar = [&](int position, DataType type) { return cast(reshaped(call.input(position), {}), type); };
  const bool gives_scores = call.op().code == Builtin::NON_MAX_SUPPRESSION_V5;
  if (gives_scores && call.tracer().contents().demand(scalar(5, float32))[0].real().force() != 0)
    fail(ErrorKind::unsupported, "soft suppression is not supported");
  const Value scores = cast(call.input(1, 1), float32);
  const Value boxes = reshaped(cast(call.input(0, 2), float32), {1, scores.size(0), 4});
  const Value rows = ops::host::suppress_overlaps(boxes, reshaped(scores, {1, 1, scores.size(0)}), scalar(2, int64),
                                                  scalar(3, float32), scalar(4, float32));
  const Value kept = take(rows, 1, 2);
  const auto padded = [&](Value x) { return ir::apply(ops::Pad{{0}, {call.size(2) - kept.size(0)}}, {x}); };
  Values results{padded(cast(kept, int32)), cast(size_value(call.graph(), kept.size(0)), int32)};
  if (gives_scores) results.insert(results.begin() + 1, padded(ops::gather(scores, 0, kept)));
  return results;
}

}  // namespace

Family detection_importers() {
  return {{"NON_MAX_SUPPRESSION_V4", suppress},
          {"NON_MAX_SUPPRESSION_V5", suppress},
          {"TFLite_Detection_PostProcess", post_process}};
}

}  // namespace weft::tflite
