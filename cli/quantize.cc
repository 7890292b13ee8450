// weft quantize
#include "quantize/quantize.h"

#include <iostream>

#include "base/error.h"
#include "base/paths.h"
#include "commands.h"
#include "inputs.h"
#include "npy.h"
#include "npz.h"
#include "tools/progress.h"

namespace weft::cli {
namespace {

quantize::Mode mode_of(const QuantizeOptions& options) {
  using enum quantize::Mode;
  if (options.weights.empty()) return options.is_dynamic ? dynamic_int8 : static_int8;
  return options.weights == "int4" ? int4_weights : int8_weights;
}

quantize::Calibration read_calibration(const Model& model, const std::filesystem::path& path) {
  quantize::Arrays arrays = read_npz(path);
  for (const Port& port : model.inputs()) {
    if (const auto found = arrays.find(port.name); found != arrays.end())
      found->second = restore_type(found->second, port.data_type);
  }
  return {utf8_of(path), {std::move(arrays)}};
}

quantize::Report write_quantized(const QuantizeOptions& options) {
  protect_sources({.model = options.source, .archive = options.calibration}, options.target, "the quantised model",
                  ".onnx");
  const Model model = options.source.load();
  tools::Progress progress("quantising");
  return quantize::quantize(model, options.target,
                            {.mode = mode_of(options),
                             .calibration = options.calibration.empty() ? quantize::Calibration()
                                                                        : read_calibration(model, options.calibration),
                             .block_size = options.block_size,
                             .worst_in_float = options.worst_in_float,
                             .named_in_float = options.named_in_float,
                             .fixed = fixed_inputs(model, options.shapes, options.values),
                             .on_progress = [&](std::string_view stage, size_t done, size_t total) {
                               progress.advance(stage, done, total);
                             }});
}

}  // namespace

void quantize_model(const QuantizeOptions& options) {
  const quantize::Report report = write_quantized(options);
  std::cout << format("{:>8}  layer\n", "error");
  for (const auto& [name, operation, error, is_float] : report.layers)
    std::cout << format("{:7.2f}%  {} {}{}\n", 100 * error, operation, quote(name), is_float ? ", left in float" : "");
  for (const auto& [name, error] : report.outputs)
    std::cout << format("{:7.2f}%  output {}\n", 100 * error, quote(name));
}

}  // namespace weft::cli
