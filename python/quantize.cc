// What is behind weftnn.quantize.
#include "quantize/quantize.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "definitions.h"
#include "gil.h"
#include "given_inputs.h"
#include "text.h"

namespace weft::python {
namespace {

// Gives the fields of weftnn.QuantizationReport.
nb::tuple write_quantized(const Model& model, const std::filesystem::path& path, const std::string& mode,
                          const nb::list& batches, bool prefers_whole_batches, int64_t block_size,
                          size_t worst_in_float, const std::vector<std::string>& named_in_float, const Shapes& shapes,
                          const Values& values, const nb::callable& on_progress) {
  using enum quantize::Mode;
  const std::map<std::string, quantize::Mode> modes{
      {"static", static_int8}, {"dynamic", dynamic_int8}, {"int8", int8_weights}, {"int4", int4_weights}};
  quantize::Options options{modes.at(mode), {.prefers_whole_batches = prefers_whole_batches},
                            block_size,     worst_in_float,
                            named_in_float, fixed_inputs(shapes, values)};
  for (const nb::handle batch : batches)
    options.calibration.batches.push_back(copy_arrays(nb::cast<nb::dict>(batch), "the calibration data: input"));
  options.on_progress = [&](std::string_view stage, size_t done, size_t total) {
    with_gil([&] { on_progress(to_str(stage), done, total); });
  };

  quantize::Report report;
  without_gil([&](const Gil&) { report = quantize::quantize(model, path, options); });
  nb::list layers;
  for (const auto& [name, operation, error, is_float] : report.layers)
    layers.append(nb::make_tuple(to_str(name), to_str(operation), error, is_float));
  nb::dict outputs;
  for (const auto& [name, error] : report.outputs) outputs[to_str(name)] = error;
  return nb::make_tuple(layers, outputs);
}

}  // namespace

void define_quantize(nb::module_& module) { module.def("quantize", write_quantized); }

}  // namespace weft::python
