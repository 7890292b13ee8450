// Reading and writing models, and finding the files that one is made of, which a pickle must carry.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <set>

#include "api/model_saving.h"
#include "base/file.h"
#include "definitions.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/tensor_reader.h"
#include "gil.h"

namespace weft::python {
namespace {

namespace fs = std::filesystem;
namespace nb = nanobind;

using Shapes = std::map<std::string, std::vector<int64_t>>;
using Values = std::map<std::string, std::variant<int64_t, uint64_t, double>>;

template <class Place>
Model read(const Place& place) {
  std::optional<Model> model;
  without_gil([&](const Gil&) { model = Model::load(place); });
  return std::move(model).value();
}

void save(const Model& model, const fs::path& path, const Shapes& shapes, const Values& values) {
  writing::FixedInputs fixed{shapes};
  for (const auto& [name, value] : values) {
    fixed.values[name] = std::visit([](auto number) { return Number(number); }, value);
  }
  without_gil([&](const Gil&) { save_model(model, path, fixed); });
}

// The ways from an ONNX model to the tensors that weft reads.
enum class Message { model, function, graph, node, attribute, tensor };
struct Way {
  Message from;
  uint32_t field;
  Message to;
};
constexpr auto ways = std::to_array<Way>({{Message::model, 7, Message::graph},
                                          {Message::model, 25, Message::function},
                                          {Message::function, 7, Message::node},
                                          {Message::function, 11, Message::attribute},
                                          {Message::graph, 1, Message::node},
                                          {Message::graph, 5, Message::tensor},
                                          {Message::node, 5, Message::attribute},
                                          {Message::attribute, 5, Message::tensor},
                                          {Message::attribute, 6, Message::graph}});

// Empty if the tensor holds its own data.
std::string_view location_of(std::string_view tensor) {
  constexpr uint32_t external_data = 13, data_location = 14, key = 1, value = 2;
  std::string_view location;
  if (onnx::field<int64_t>(tensor, data_location) == 0) return location;
  for (const std::string_view entry : onnx::messages(tensor, external_data)) {
    if (onnx::field<std::string_view>(entry, key) == "location") location = onnx::field<std::string_view>(entry, value);
  }
  return location;
}

// Relative to the folder of `path`, from which `model` was mapped.
std::set<fs::path> external_files(const MappedFile& model, const fs::path& path) {
  // The model outlives the reader, which therefore need not own it.
  onnx::TensorReader reader(path, {std::shared_ptr<void>(), &model});
  std::set<fs::path> files;
  const std::string_view bytes(reinterpret_cast<const char*>(model.bytes().data()), model.bytes().size());
  for (std::vector pending{std::pair(Message::model, bytes)}; !pending.empty();) {
    const auto [kind, message] = pending.back();
    pending.pop_back();
    for (const Way& way : ways) {
      if (way.from != kind) continue;
      for (const std::string_view inner : onnx::messages(message, way.field)) pending.emplace_back(way.to, inner);
    }
    const fs::path location = kind == Message::tensor ? location_of(message) : "";
    // Reading refuses a location that leads out of the model's folder.
    if (!location.empty() && files.insert(location.lexically_normal()).second) reader.read(message);
  }
  return files;
}

}  // namespace

void define_model_files(nb::module_& module) {
  nb::class_<Model>(module, "Source").def("save", save);
  module.def("read_file", read<fs::path>);
  module.def("read_bytes", [](const nb::bytes& data) {
    return read(std::span(static_cast<const std::byte*>(data.data()), data.size()));
  });
  nb::class_<MappedFile>(module, "MappedFile").def(nb::init<fs::path>()).def("read", [](const MappedFile& file) {
    return nb::bytes(file.bytes().data(), file.bytes().size());
  });
  module.def("external_files", external_files);
}

}  // namespace weft::python
