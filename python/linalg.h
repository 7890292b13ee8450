// What weftnn.linalg is made of.
#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

void define_linalg(nanobind::module_& module);

}  // namespace weft::python
