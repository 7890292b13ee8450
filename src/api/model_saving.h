// Model::save, for a caller that fixes some of the inputs first.
#pragma once

#include <filesystem>

#include "export/fixed_inputs.h"
#include "weft/model.h"

namespace weft {

void save_model(const Model& model, const std::filesystem::path& path, const exporter::FixedInputs& fixed);

}  // namespace weft
