// weft convert
#include <iostream>

#include "api/model_files.h"
#include "base/error.h"
#include "commands.h"
#include "inputs.h"
#include "tools/progress.h"

namespace weft::cli {

void convert(const ConvertOptions& options) {
  const Model model = options.source.load();
  const exporter::FixedInputs fixed = fixed_inputs(model, options.shapes, options.values);
  const SaveReport report = tools::with_progress(
      "converting", [&] { return save_model(model, options.target, fixed, options.has_integer_ports); });
  for (const std::string& warning : report.warnings) note(warning);
  for (const auto& [name, type, quantization] : report.integer_ports)
    std::cout << format("{} is {}, with the scale {} and the zero point {}\n", quote(name), type,
                        quantization.scales[0], quantization.zero_points[0]);
}

}  // namespace weft::cli
