#include "quantize/quantize.h"

#include <algorithm>
#include <cmath>

#include "api/model_files.h"
#include "api/state.h"
#include "base/budget.h"
#include "base/paths.h"
#include "quantize/methods.h"

namespace weft::quantize {
namespace {

void leave_worst_in_float(std::vector<Report::Layer>& layers, size_t count) {
  std::vector<Report::Layer*> ranked;
  for (Report::Layer& layer : layers) {
    if (!layer.is_float) ranked.push_back(&layer);
  }
  const auto badness = [](const Report::Layer* layer) { return std::isnan(layer->error) ? HUGE_VAL : layer->error; };
  std::ranges::stable_sort(ranked, std::greater(), badness);
  for (Report::Layer* layer : std::span(ranked).first(std::min(count, ranked.size()))) layer->is_float = true;
}

}  // namespace

Report quantize(const Model& model, const std::filesystem::path& path, const Options& options) {
  if (extension_of(path) != ".onnx")
    fail(ErrorKind::invalid_argument, "{}: a quantised model is written as .onnx, which can then be converted", path);
  if (options.block_size < 1)
    fail(ErrorKind::invalid_argument, "the block size is {}, but must be positive", options.block_size);
  const WithinBudget scope(Access::state(model)->budget);
  Network network(*Access::state(model)->source, options);
  const auto method = (options.mode == Mode::static_int8 ? with_calibration : without_calibration)(network, options);

  Report report;
  std::vector<const ir::Node*> layers;
  for (const ir::Node* node : network.nodes()) {
    if (!method->is_layer(*node)) continue;
    layers.push_back(node);
    const std::string name = name_of(*node);
    report.layers.push_back({name, std::string(node->name()), 0, std::ranges::count(options.named_in_float, name) > 0});
  }
  if (layers.empty()) {
    fail(ErrorKind::invalid_argument,
         "the model has nothing to quantise: no convolution, matrix product or embedding of float32 outside a branch "
         "or a loop");
  }
  for (const std::string& name : options.named_in_float) {
    if (std::ranges::count(report.layers, name, &Report::Layer::name) == 0)
      fail(ErrorKind::invalid_argument, "the model has no layer {}; its first is {}", quote(name),
           quote(report.layers[0].name));
  }

  const std::vector<double> errors = method->errors(layers);
  for (size_t index = 0; index < layers.size(); ++index) report.layers[index].error = errors[index];
  leave_worst_in_float(report.layers, options.worst_in_float);
  NodeSet in_float;
  for (size_t index = 0; index < layers.size(); ++index) {
    if (report.layers[index].is_float) in_float.insert(layers[index]);
  }
  const std::vector<ir::Value> outputs = method->build(in_float);
  report.outputs = method->output_errors(outputs);

  const onnx::EncodingOptions encoding{.external_location = utf8_of(path.filename()) + ".data"};
  onnx::store(network.encode(outputs, network.output_names(), encoding), path, encoding);
  return report;
}

}  // namespace weft::quantize
