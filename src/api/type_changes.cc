#include "api/type_changes.h"

#include "api/model_files.h"
#include "api/state.h"
#include "formats/tflite/port_type.h"
#include "formats/tosa/port_type.h"
#include "formats/tosa/reader.h"

namespace weft {

std::vector<TypeChange> type_changes(const Model& model, const std::filesystem::path& path,
                                     const exporter::FixedInputs& fixed) {
  const std::string extension = extension_of(path);
  const bool keeps_tosa =
      fixed.shapes.empty() && fixed.values.empty() && tosa::network_of(*Access::state(model)->source) != nullptr;
  std::vector<TypeChange> changes;
  const auto add = [&](const Port& port) {
    DataType written = port.data_type;
    if (extension == ".tosa" && !keeps_tosa) written = tosa::port_type(written);
    if (extension == ".tflite") written = tflite::port_type(written);
    if (written != port.data_type) changes.push_back({port.name, port.data_type, written});
  };
  for (const Port& port : model.inputs()) {
    if (!fixed.values.contains(port.name)) add(port);
  }
  for (const Port& port : model.outputs()) add(port);
  return changes;
}

std::string describe(const TypeChange& change) {
  const bool is_reinterpreted =
      unsigned_types.contains(change.in_model) && bit_width(change.in_model) == bit_width(change.in_file);
  return format("{} is {} in the file, not {}{}", quote(change.name), change.in_file, change.in_model,
                is_reinterpreted ? ", with the same bits" : "");
}

std::vector<TypeChange> Model::type_changes(const std::filesystem::path& path) const {
  return weft::type_changes(*this, path, {});
}

}  // namespace weft
