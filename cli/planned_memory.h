// The working memory that the CPU engine plans for a model.
#pragma once

#include <cstddef>

#include "inputs.h"

namespace weft::cli {

// For the tensors between the inputs and the outputs, in one run on these inputs. It leaves out the bodies of loops.
// A context of another backend gives only its threads and its precision.
size_t planned_bytes(const Context& context, const Model& model, const Arrays& inputs);

}  // namespace weft::cli
