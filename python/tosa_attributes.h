// A TOSA operator's attributes as a dict, under the specification's names.
#pragma once

#include <nanobind/nanobind.h>

#include "weft/tosa/attributes.h"

namespace weft::python {

nanobind::dict to_dict(const tosa::OpAttributes& attributes);
// Those that are not given have their defaults. Text and bytes in the result point into `given`.
tosa::OpAttributes to_attributes(tosa::Op op, const nanobind::dict& given);

// From TOSA's name for it, or else as to_data_type has it. An int48 is an int64 in memory.
tosa::DType to_tosa_type(nanobind::handle dtype);

}  // namespace weft::python
