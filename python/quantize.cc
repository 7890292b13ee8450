// What is behind weftnn.quantize.
#include "quantize/quantize.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "base/error.h"
#include "definitions.h"
#include "gil.h"
#include "text.h"

namespace weft::python {
namespace {

quantize::Arrays copy_batch(const nb::dict& batch) {
  quantize::Arrays arrays;
  for (const auto& entry : batch) {
    const std::string name = text_of(entry.first);
    const Array array = with_context([&] { return "the calibration data: input " + quote(name); },
                                     [&] { return constant_array(entry.second); });
    arrays.emplace(name, Constant::copy_of(array.descriptor, array.bytes));
  }
  return arrays;
}

// Gives the fields of weftnn.QuantizationReport.
nb::tuple write_quantized(const Model& model, const std::filesystem::path& path, const std::string& mode,
                          const nb::list& batches, bool prefers_whole_batches, int64_t block_size,
                          size_t worst_in_float, const std::vector<std::string>& named_in_float,
                          const std::map<std::string, std::vector<int64_t>>& shapes,
                          const std::map<std::string, std::variant<int64_t, uint64_t, double>>& values,
                          const nb::callable& on_progress) {
  using enum quantize::Mode;
  const std::map<std::string, quantize::Mode> modes{
      {"static", static_int8}, {"dynamic", dynamic_int8}, {"int8", int8_weights}, {"int4", int4_weights}};
  quantize::Options options{modes.at(mode), {.prefers_whole_batches = prefers_whole_batches},
                            block_size,     worst_in_float,
                            named_in_float, {shapes}};
  for (const nb::handle batch : batches) options.calibration.batches.push_back(copy_batch(nb::cast<nb::dict>(batch)));
  for (const auto& [name, value] : values)
    options.fixed.values[name] = std::visit([](auto number) { return Number(number); }, value);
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
