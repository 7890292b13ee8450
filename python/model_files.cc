// Reading and writing models, and what else Python needs of their files.
#include "api/model_files.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "api/loading.h"
#include "api/state.h"
#include "base/budget.h"
#include "base/file.h"
#include "custom_operators.h"
#include "definitions.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/schema.h"
#include "formats/tflite/reader.h"
#include "formats/tosa/reader.h"
#include "gil.h"
#include "given_inputs.h"
#include "text.h"
#include "weft/tflite.h"

namespace weft::python {
namespace {

namespace fs = std::filesystem;

template <class Place>
Model read(const Place& place, const Limits& limits) {
  Model model;
  without_gil([&](const Gil&) { model = Model::load(place, limits); });
  return model;
}

template <class Place>
Model read_onnx(const Place& place, const Limits& limits, const nb::dict& functions) {
  const onnx::LoadOptions options{custom_operators(functions), limits};
  Model model;
  without_gil([&](const Gil&) { model = onnx::load(place, options); });
  return model;
}

template <class Place>
Model read_tflite(const Place& place, const Limits& limits, const std::string& signature) {
  Model model;
  without_gil([&](const Gil&) { model = tflite::load(place, {signature, limits}); });
  return model;
}

std::span<const std::byte> view_of(const nb::bytes& data) {
  return {static_cast<const std::byte*>(data.data()), data.size()};
}

// Gives what to warn of.
std::vector<std::string> save(const Model& model, const fs::path& path, const Shapes& shapes, const Values& values,
                              bool integer_io) {
  const exporter::FixedInputs fixed = fixed_inputs(shapes, values);
  SaveReport report;
  without_gil([&](const Gil&) { report = save_model(model, path, fixed, integer_io); });
  return report.warnings;
}

nb::bytes to_bytes(std::span<const std::byte> bytes) { return nb::bytes(bytes.data(), bytes.size()); }

const onnx::Original* original_of(const Model& model) { return onnx::original_of(*Access::state(model)->source); }

// As they were when the model was read, under their paths from its folder. Its own is `name`.
nb::dict onnx_files(const Model& model, const nb::str& name) {
  const onnx::Original* original = original_of(model);
  ensure(original != nullptr, "the model was read from ONNX");
  nb::dict files;
  files[name] = to_bytes(std::as_bytes(std::span(original->model)));
  for (const auto& [path, file] : original->tensors.external_files())
    files[nb::str(nb::cast(path))] = to_bytes(file.snapshot->bytes());
  return files;
}

nb::bytes tosa_file(const Model& model) { return to_bytes(tosa::bytes_of(*Access::state(model)->source)); }

nb::bytes tflite_file(const Model& model) { return to_bytes(tflite::bytes_of(*Access::state(model)->source)); }

// The fields of weftnn.Quantization, by the ports' names.
nb::dict quantization(const Model& model) {
  nb::dict ports;
  for (const auto& [name, each] : model.quantization())
    ports[to_str(name)] = nb::make_tuple(each.scales, each.zero_points, each.axis);
  return ports;
}

// The fields of weftnn.Metadata.
nb::tuple metadata(const Model& model) {
  const Metadata all = model.metadata();
  nb::dict properties;
  for (const auto& [key, value] : all.properties) properties[to_str(key)] = to_str(value);
  return nb::make_tuple(to_str(all.producer), to_str(all.domain), to_str(all.description), to_str(all.graph_name),
                        to_str(all.graph_description), all.version, properties);
}

nb::dict optional_inputs(const Model& model) {
  nb::dict ports;
  for (const Port& port : model.optional_inputs()) ports[to_str(port.name)] = Port(port);
  return ports;
}

// By weft's names.
nb::dict onnx_type_numbers() {
  nb::dict numbers;
  for (const DataType type : all_data_types) numbers[to_str(to_string(type))] = onnx::type_code(type);
  return numbers;
}

}  // namespace

void define_model_files(nb::module_& module) {
  nb::class_<Limits>(module, "Limits")
      .def(nb::init<>())
      .def("set", [](Limits& limits, const std::string& name, uint64_t value) { set_limit(limits, name, value); });
  nb::class_<Model>(module, "Source")
      .def("save", save)
      .def("onnx_files", onnx_files)
      .def("tosa_file", tosa_file)
      .def("tflite_file", tflite_file)
      .def("quantization", quantization)
      .def("save_as_onnx", [](const Model& model,
                              const fs::path& path) { without_gil([&](const Gil&) { save_as_onnx(model, path); }); })
      .def("optional_inputs", optional_inputs)
      .def("metadata", metadata);
  module.def("onnx_type_numbers", onnx_type_numbers);
  module.def("read_onnx", [](const nb::bytes& data, const Limits& limits, const nb::dict& functions) {
    return read_onnx(view_of(data), limits, functions);
  });
  module.def("read_onnx", read_onnx<fs::path>);
  module.def("read_tflite", [](const nb::bytes& data, const Limits& limits, const std::string& signature) {
    return read_tflite(view_of(data), limits, signature);
  });
  module.def("read_tflite", read_tflite<fs::path>);
  module.def("read_file", read<fs::path>);
  module.def("read_bytes", [](const nb::bytes& data, const Limits& limits) { return read(view_of(data), limits); });
  module.def("file_bytes", [](const fs::path& path) { return to_bytes(FileSnapshot(path).bytes()); });
}

}  // namespace weft::python
