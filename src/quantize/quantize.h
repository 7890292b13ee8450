// Quantising a float32 model, which is written as standard ONNX.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "export/trace.h"
#include "quantize/samples.h"
#include "weft/model.h"

namespace weft::quantize {

enum class Mode : uint8_t {
  static_int8,   // Each activation's scale is chosen from the calibration samples.
  dynamic_int8,  // It is computed in each run.
  int8_weights,  // Activations stay float.
  int4_weights,
};

// Told of each step of a stage, such as "calibrating".
using OnProgress = std::function<void(std::string_view stage, size_t done, size_t total)>;

struct Options {
  Mode mode = Mode::static_int8;
  Calibration calibration{};
  int64_t block_size = 32;
  size_t worst_in_float = 0;  // How many layers, besides those that are named.
  std::vector<std::string> named_in_float{};
  exporter::FixedInputs fixed{};
  OnProgress on_progress = [](std::string_view, size_t, size_t) {};
};

// Each error is |quantised - float| / |float|, in the Euclidean norm.
struct Report {
  struct Layer {
    std::string name;
    std::string operation;
    double error = 0;  // Of its result on float inputs if there are samples, and otherwise of its weights.
    bool is_float = false;
  };
  struct Output {
    std::string name;
    double error = 0;
  };

  std::vector<Layer> layers;    // In the order in which they run.
  std::vector<Output> outputs;  // Those of float32, if there are samples.
};

// Writes nothing if it throws.
Report quantize(const Model& model, const std::filesystem::path& path, const Options& options);

}  // namespace weft::quantize
