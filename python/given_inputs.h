// Arrays, shapes and values for a model's inputs, as Python gives them.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tools/inputs.h"

namespace weft::python {

using tools::Shapes;
using Values = std::map<std::string, std::variant<int64_t, uint64_t, double>>;

exporter::FixedInputs fixed_inputs(const Shapes& shapes, const Values& values);

// Errors begin with `role` and the array's name.
tools::Arrays copy_arrays(const nanobind::dict& arrays, std::string_view role);

}  // namespace weft::python
