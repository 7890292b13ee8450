// Loading and saving models. A file's format follows its extension.
#pragma once

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/paths.h"
#include "export/integers.h"
#include "weft/model.h"

namespace weft {

// In lower case, with its dot. ".tosa.mlir" is one extension.
inline std::string extension_of(const std::filesystem::path& path) {
  const std::string both = lower_case(format("{}{}", path.stem().extension(), path.extension()));
  return both == ".tosa.mlir" ? both : lower_case(format("{}", path.extension()));
}

// Whether the file is for the reader of TOSA, which knows bytecode well enough to say what to do with it.
inline bool is_read_as_tosa(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".tosa" || extension.ends_with(".mlir") || extension == ".mlirbc";
}

// For what an option of the build has left out.
[[noreturn]] inline void refuse_absent_part(std::string_view subject, std::string_view part) {
  fail(ErrorKind::unsupported, "{}: weft was built without {}", subject, part);
}

struct SaveReport {
  std::vector<std::string> warnings{};  // Of types that have changed, and nodes that have stayed float.
  std::vector<exporter::IntegerExport::IntegerPort> integer_ports{};
};

SaveReport save_model(const Model& model, const std::filesystem::path& path, const exporter::FixedInputs& fixed,
                      bool has_integer_ports = false);

}  // namespace weft
