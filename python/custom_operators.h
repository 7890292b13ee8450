// ONNX operators that Python functions compute.
#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "weft/onnx.h"

namespace weft::python {

// From a dict of "domain.Type" to functions, which the caller must keep for as long as the model may run.
std::vector<onnx::CustomOperator> custom_operators(const nanobind::dict& functions);

}  // namespace weft::python
