#include "formats/onnx/opsets.h"

#include "base/format.h"

namespace weft::onnx {

bool is_known_version(std::string_view type, int64_t opset) {
  constexpr std::string_view unchanged =
      " ArgMax ArgMin Constant Conv ConvTranspose DepthToSpace Flatten Gather GlobalAveragePool GlobalMaxPool Hardmax "
      "Identity If LRN LogSoftmax Loop LpNormalization MatMul MaxPool MaxRoiPool Not RandomNormal RandomNormalLike "
      "RandomUniform RandomUniformLike ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
      "ReduceProd ReduceSum ReduceSumSquare Shape Size Slice Softmax Softplus Softsign SpaceToDepth Squeeze TopK "
      "Transpose Unsqueeze ";
  if (opset >= oldest_opset) return opset <= newest_opset;
  return opset >= 1 && unchanged.find(format(" {} ", type)) != std::string_view::npos;
}

}  // namespace weft::onnx
