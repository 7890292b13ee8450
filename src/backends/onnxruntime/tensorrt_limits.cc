#include "backends/onnxruntime/tensorrt_limits.h"

#include "backends/vendor/limits.h"

namespace weft::onnxruntime {

void narrow_to_tensorrt(SupportLimits& limits) { vendor::remove_types(limits, {uint32, uint64}); }

}  // namespace weft::onnxruntime
