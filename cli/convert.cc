// weft convert
#include <iostream>

#include "api/model_files.h"
#include "base/budget.h"
#include "base/error.h"
#include "commands.h"
#include "inputs.h"
#include "progress.h"
#include "text.h"

namespace weft::cli {
namespace {

template <class Map, class Parse>
Map by_name(const std::vector<std::string>& assignments, Parse parse) {
  Map map;
  for (const std::string& text : assignments) {
    const auto [name, setting] = parse(text).value();
    if (!map.emplace(name, setting).second) fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
  }
  return map;
}

}  // namespace

void convert(const ConvertOptions& options) {
  const exporter::FixedInputs fixed{by_name<decltype(fixed.shapes)>(options.shapes, parse_shape),
                                    by_name<decltype(fixed.values)>(options.values, parse_value)};
  const Progress progress("converting");
  const Model model = Model::load(options.source, limits_in_force());
  for (const auto& [name, shape] : fixed.shapes) check_input_name(model, name);
  for (const auto& [name, value] : fixed.values) check_input_name(model, name);
  const SaveReport report = save_model(model, options.target, fixed, options.has_integer_ports);
  for (const std::string& warning : report.warnings) note(warning);
  for (const auto& [name, type, quantization] : report.integer_ports)
    std::cout << format("{} is {}, with the scale {} and the zero point {}\n", quote(name), type, quantization.scales[0], quantization.zero_points[0]);
}

}  // namespace weft::cli
