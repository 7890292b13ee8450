// What a model's file holds, in every branch and at any sizes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/descriptor.h"

namespace weft::onnx {
struct Original;
}
namespace weft::webnn {
struct Document;
}

namespace weft::cli {

struct Census {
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
};

// An ONNX or TOSA file is not loaded, so it may have operators that weft cannot run.
Census take_census(const std::string& path);

// The other files that a model's weights are read from.
std::vector<std::string> side_files_of(const onnx::Original& model);
std::vector<std::string> side_files_of(const webnn::Document& graph);

}  // namespace weft::cli
