// What a model's file holds, in every branch and at any sizes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weft/descriptor.h"
#include "weft/model.h"
#include "weft/quantization.h"
#include "weft/tosa/target.h"

namespace weft::inspect {

struct Summary {
  std::string format;
  std::string version{};
  std::string least_target{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Port> variables{};
  std::map<std::string, int> operators{};
  std::vector<std::string> side_files{};
  int64_t parameters = 0;  // The elements of all constants.
  int64_t parameter_bytes = 0;
  std::vector<std::string> signatures{};
  std::map<std::string, Quantization> quantization{};  // Of inputs and outputs.
};

// An ONNX, TensorFlow Lite or TOSA file is not loaded, so it may have operators that weft cannot run.
Summary summarize(const std::filesystem::path& path, std::string_view signature = {});
Summary summarize(const Model& model);

struct Findings {
  std::vector<std::string> side_files;  // The other files that the weights are read from.
  std::vector<std::string> problems;
};

// Adds all that the format's own checker lists, where loading would stop at the first few. Throws if the file cannot be
// parsed. Only a TOSA file is held to `target`.
void check_file(const std::filesystem::path& path, const tosa::Target& target, Findings& findings);

}  // namespace weft::inspect
