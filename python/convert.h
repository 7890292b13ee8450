// weftnn.convert
#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

void define_convert(nanobind::module_& module);

}  // namespace weft::python
