// The extension module weftnn._core. Its types are declared in weftnn/_core.pyi.
#include <nanobind/nanobind.h>

#include <exception>

#include "arrays.h"
#include "definitions.h"
#include "gil.h"
#include "runtime/backends.h"
#include "text.h"
#include "weft/error.h"
#include "weft/library.h"

namespace weft::python {
namespace {

const char* name_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return "invalid_argument";
    case ErrorKind::invalid_state:
      return "invalid_state";
    case ErrorKind::invalid_file:
      return "invalid_file";
    case ErrorKind::io:
      return "io";
    case ErrorKind::unsupported:
      return "unsupported";
    case ErrorKind::out_of_memory:
      return "out_of_memory";
    case ErrorKind::over_limit:
      return "over_limit";
    case ErrorKind::cancelled:
      return "cancelled";
    case ErrorKind::internal:
      break;
  }
  return "internal";
}

void define_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc("weftnn.Error", "A model or its data was refused; the message says why.",
                                             PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(type);
  nb::handle(type).attr("kind") = name_of(ErrorKind::invalid_argument);  // Of those that Python code raises.
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* error_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          const nb::handle raised_type(static_cast<PyObject*>(error_type));
          const nb::object raised = raised_type(to_str(error.what()));
          raised.attr("kind") = name_of(error.kind());
          PyErr_SetObject(raised_type.ptr(), raised.ptr());
        }
      },
      type);
}

// The module keeps the function, so that it goes when the interpreter does.
void define_log(nb::module_& module) {
  module.def(
      "set_log_callback",
      [self = nb::handle(module)](const nb::object& callback) {
        self.attr("log_callback") = callback;
        std::function<void(std::string_view)> forward = [self](std::string_view line) {
          with_gil([&] {
            try {
              if (const nb::object current = self.attr("log_callback"); !current.is_none()) current(to_str(line));
            } catch (nb::python_error& error) {
              error.discard_as_unraisable("weft's log callback");
            }
          });
        };
        if (callback.is_none()) forward = nullptr;
        without_gil([&](const Gil&) { set_log_callback(forward); });
      },
      nb::arg("callback").none());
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
  define_log(module);
  module.def(
      "backend_names", [] { return nanobind::list(to_strs(weft::backend_names())); },
      "Those of this build, in order of preference.");
  module.def("check_backend", [](const char* name) { weft::runtime::working_devices(name); });
  define_model_files(module);
  define_compiled_model(module);
  define_builder(module);
  define_linalg(module);
  define_quantize(module);
  define_given_inputs(module);
  define_reports(module);
  define_tosa(module);
}
