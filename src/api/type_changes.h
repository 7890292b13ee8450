// Model::type_changes, for a caller that fixes some of the inputs first, and that tells its user.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "export/fixed_inputs.h"
#include "weft/model.h"

namespace weft {

std::vector<TypeChange> type_changes(const Model& model, const std::filesystem::path& path,
                                     const exporter::FixedInputs& fixed);

// "ids" is int32 in the file, not int64
std::string describe(const TypeChange& change);

}  // namespace weft
