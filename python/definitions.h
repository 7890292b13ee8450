// The parts of the module weftnn._core, each defined in the file of its name.
#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

void define_builder(nanobind::module_& module);
void define_compiled_model(nanobind::module_& module);
void define_given_inputs(nanobind::module_& module);
void define_linalg(nanobind::module_& module);
void define_model_files(nanobind::module_& module);
void define_quantize(nanobind::module_& module);
void define_reports(nanobind::module_& module);
void define_tosa(nanobind::module_& module);

}  // namespace weft::python
