// Reading and writing models, and what else Python needs of their files.
#include "api/model_files.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "api/state.h"
#include "base/budget.h"
#include "base/file.h"
#include "definitions.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/schema.h"
#include "formats/tosa/reader.h"
#include "gil.h"
#include "text.h"

namespace weft::python {
namespace {

namespace fs = std::filesystem;

using Shapes = std::map<std::string, std::vector<int64_t>>;
using Values = std::map<std::string, std::variant<int64_t, uint64_t, double>>;

template <class Place>
Model read(const Place& place, const Limits& limits) {
  std::optional<Model> model;
  without_gil([&](const Gil&) { model = Model::load(place, limits); });
  return std::move(model).value();
}

// Gives a sentence for each input or output whose type changes.
std::vector<std::string> save(const Model& model, const fs::path& path, const Shapes& shapes, const Values& values) {
  exporter::FixedInputs fixed{shapes};
  for (const auto& [name, value] : values) {
    fixed.values[name] = std::visit([](auto number) { return Number(number); }, value);
  }
  without_gil([&](const Gil&) { save_model(model, path, fixed); });
  std::vector<std::string> changes;
  for (const TypeChange& change : type_changes(model, path, fixed)) changes.push_back(describe(change));
  return changes;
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

// The fields of ONNX Runtime's ModelMetadata. For another format they are those of an empty file.
nb::dict onnx_metadata(const Model& model) {
  namespace tag = onnx::tag;
  const auto text = [](std::string_view message, uint32_t number) {
    return to_str(onnx::field<std::string_view>(message, number));
  };
  const onnx::Original* original = original_of(model);
  const std::string_view file = original != nullptr ? original->model : "";
  return onnx::refusing_damage([&] {
    const auto graph = onnx::field<std::string_view>(file, tag::model::graph);
    nb::dict custom;
    for (const std::string_view entry : onnx::messages(file, tag::model::metadata))
      custom[text(entry, tag::entry::key)] = text(entry, tag::entry::value);
    nb::dict fields;
    fields["custom_metadata_map"] = custom;
    fields["description"] = text(file, tag::model::doc_string);
    fields["domain"] = text(file, tag::model::domain);
    fields["graph_description"] = text(graph, tag::graph::doc_string);
    fields["graph_name"] = text(graph, tag::graph::name);
    fields["producer_name"] = text(file, tag::model::producer_name);
    fields["version"] = onnx::field<int64_t>(file, tag::model::version, INT64_MAX);
    return fields;
  });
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
      .def("onnx_metadata", onnx_metadata);
  module.def("read_file", read<fs::path>);
  module.def("read_bytes", [](const nb::bytes& data, const Limits& limits) {
    return read(std::span(static_cast<const std::byte*>(data.data()), data.size()), limits);
  });
  module.def("file_bytes", [](const fs::path& path) { return to_bytes(FileSnapshot(path).bytes()); });
}

}  // namespace weft::python
