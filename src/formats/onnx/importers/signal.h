// What other importers need to know of spectra.
#pragma once

#include "ir/graph.h"

namespace weft::onnx {

// The result of the DFT or STFT from which `value` was picked, rearranged or normalised. Nothing if it is anything
// else.
ir::Value spectrum_behind(ir::Value value);

}  // namespace weft::onnx
