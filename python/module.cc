// The extension module weftnn._core. Its types are declared in weftnn/_core.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>

#include <exception>
#include <filesystem>
#include <string>

#include "arrays.h"
#include "base/error.h"
#include "compiled_model.h"
#include "convert.h"
#include "linalg.h"
#include "weft/weft.hpp"

namespace weft::python {
namespace {

using namespace nb::literals;

// A str passes for a path.
using BackendOptions = std::map<std::string, std::variant<bool, std::filesystem::path>>;

CompiledModel load(const std::filesystem::path& path, const std::optional<std::string>& backend, int threads,
                   const std::string& precision, const std::string& device, int device_index, bool accelerated,
                   const std::string& power_preference, const std::optional<BackendOptions>& backend_options) {
  ContextOptions options{backend.value_or(""),
                         threads,
                         parse_precision(precision),
                         parse_device_type(device),
                         device_index,
                         accelerated,
                         parse_power_preference(power_preference)};
  for (const auto& [name, value] : backend_options.value_or(BackendOptions())) {
    const bool* flag = std::get_if<bool>(&value);
    options.backend_options[name] =
        flag != nullptr ? format("{}", *flag) : std::get<std::filesystem::path>(value).string();
  }
  const Context context(options);
  const Graph graph = [&] {
    const nb::gil_scoped_release released;
    return context.compile(Model::load(path));
  }();
  return with_context([&] { return path.string(); }, [&] { return CompiledModel(context, graph); });
}

nb::object shape_of(const Port& port) {
  if (!port.shape) return nb::none();
  nb::list sizes;
  for (const Dimension& dimension : *port.shape) {
    if (dimension.size) {
      sizes.append(*dimension.size);
    } else if (dimension.name.empty()) {
      sizes.append(nb::none());
    } else {
      sizes.append(to_str(dimension.name));
    }
  }
  return nb::tuple(sizes);
}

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

void define_models(nb::module_& module) {
  nb::class_<Port>(module, "Port", nb::is_final(), "An input or output of a model.")
      .def_prop_ro(
          "dtype", [](const Port& port) { return to_dtype(port.data_type); }, "The type of its elements.")
      .def_prop_ro("shape", shape_of,
                   "Its sizes. A free size is its name, or None; the shape is None if even the rank is free.")
      .def("__repr__", [](const Port& port) { return to_str(to_string(port)); })
      .attr("__module__") = "weftnn";

  nb::class_<CompiledModel>(module, "Model", nb::is_final(), "A network that any number of threads may run at once.")
      .def_prop_ro("inputs", &CompiledModel::inputs, "Names to ports, in the file's order.")
      .def_prop_ro("outputs", &CompiledModel::outputs, "Names to ports, in the file's order.")
      .def_prop_ro(
          "backend", [](const CompiledModel& model) { return to_str(model.context().backend()); },
          "The backend that it got.")
      .def_prop_ro(
          "device", [](const CompiledModel& model) { return to_str(model.context().device()); },
          "The name of the device that it got.")
      .def_prop_ro("nodes_on_cpu", &CompiledModel::nodes_on_cpu, "What a vendor's runtime has handed back to the CPU.")
      .def("run", &CompiledModel::run, "inputs"_a.none(), nb::kw_only(), "out"_a = nb::none(),
           "Runs the model on a dict of arrays, and returns a dict of new arrays, or of those in `out`.")
      .def("_statistics", &CompiledModel::statistics)
      .attr("__module__") = "weftnn";

  module.def("load", load, "path"_a, "backend"_a = nb::none(), "threads"_a = 0, nb::kw_only(),
             "precision"_a = "standard", "device"_a = "any", "device_index"_a = 0, "accelerated"_a = true,
             "power_preference"_a = "default", "backend_options"_a = nb::none(),
             "Reads a model file and compiles it. With threads=0 it runs on every processor.");
}

}  // namespace
}  // namespace weft::python

NB_MODULE(_core, module) {
  nanobind::set_leak_warnings(false);  // A model that lives until the interpreter exits is no fault.
  weft::python::import_numpy();
  weft::python::define_error(module);
  weft::python::define_models(module);
  weft::python::define_convert(module);
  weft::python::define_linalg(module);
}
