// The extension module weftnn._core. Its types are declared in weftnn/_core.pyi.
#include <nanobind/nanobind.h>

#include <exception>

#include "arrays.h"
#include "definitions.h"
#include "gil.h"
#include "text.h"
#include "weft/error.h"

namespace weft::python {
namespace {

void define_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc("weftnn.Error", "A model or its data was refused; the message says why.",
                                             PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* error_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(error_type), to_str(error.what()).ptr());
        }
      },
      type);
}

}  // namespace
}  // namespace weft::python

NB_MODULE(_core, module) {
  using namespace weft::python;
  nanobind::set_leak_warnings(false);  // A model that lives until the interpreter exits is no fault.
  module.attr("VERSION") = WEFT_VERSION;
  import_numpy();
  register_fork_hooks();
  define_error(module);
  define_model_files(module);
  define_compiled_model(module);
  define_builder(module);
  define_linalg(module);
  define_tosa(module);
}
