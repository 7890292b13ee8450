#include "formats/onnx/importers.h"

#include <unordered_map>

#include "base/format.h"

namespace weft::onnx {

const Importer* find_importer(std::string_view type) {
  static const auto importers = [] {
    std::unordered_map<std::string_view, Importer> all;
    for (const auto family : {activation_importers,
                              attention_importers,
                              contrib_attention_importers,
                              contrib_fused_importers,
                              contrib_quantized_importers,
                              branch_importers,
                              legacy_importers,
                              loop_importers,
                              ml_importers,
                              random_importers,
                              scan_importers,
                              elementwise_importers,
                              generator_importers,
                              indexing_importers,
                              matrix_importers,
                              normalization_importers,
                              packing_importers,
                              quantized_importers,
                              recurrent_importers,
                              reduction_importers,
                              resize_importers,
                              sampling_importers,
                              sequence_importers,
                              shaping_importers,
                              signal_importers,
                              slicing_importers,
                              streaming_importers,
                              trigonometry_importers,
                              window_importers}) {
      for (auto& entry : family()) ensure(all.insert(std::move(entry)).second, "an operator has one importer");
    }
    return all;
  }();
  const auto found = importers.find(type);
  return found == importers.end() ? nullptr : &found->second;
}

bool is_known_version(std::string_view type, int64_t opset) {
  constexpr std::string_view unchanged =
      " Affine Crop DynamicSlice ImageScaler ArgMax ArgMin Constant Conv ConvTranspose DepthToSpace Flatten Gather "
      "GlobalAveragePool GlobalMaxPool Hardmax "
      "Identity If LRN LogSoftmax Loop LpNormalization MatMul MaxPool MaxRoiPool Not RandomNormal RandomNormalLike "
      "RandomUniform RandomUniformLike ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
      "ReduceProd ReduceSum ReduceSumSquare Shape Size Slice Softmax Softplus Softsign SpaceToDepth Squeeze TopK "
      "Transpose Unsqueeze ";
  if (opset >= oldest_opset) return opset <= newest_opset;
  return opset >= 1 && unchanged.find(format(" {} ", type)) != std::string_view::npos;
}

}  // namespace weft::onnx
