// The working memory that the CPU engine plans for a model.
#pragma once

#include <cstddef>

#include "inputs.h"

namespace weft::cli {

// For the tensors between the inputs and the outputs, in one run on these inputs. It leaves out the bodies of loops.
size_t planned_bytes(const Model& model, const Arrays& inputs, Precision precision);

}  // namespace weft::cli
