// weft convert
#include <algorithm>

#include "api/model_files.h"
#include "api/model_saving.h"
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

// TOSA has no int64, and nothing in the file can check that the values fit what stands for it.
void note_narrowed_ports(const std::vector<Port>& given, const std::vector<Port>& written) {
  for (const Port& port : written) {
    const auto source = std::ranges::find(given, port.name, &Port::name);
    if (source == given.end() || source->data_type != int64 || port.data_type == int64) continue;
    note(format("{} is {} in the file, not int64; its values, and all that are computed in int64, must fit that",
                quote(port.name), port.data_type));
  }
}

}  // namespace

void convert(const ConvertOptions& options) {
  const writing::FixedInputs fixed{by_name<decltype(fixed.shapes)>(options.shapes, parse_shape),
                                   by_name<decltype(fixed.values)>(options.values, parse_value)};
  const Progress progress("converting");
  const Model model = Model::load(options.source, limits_in_force());
  for (const auto& [name, shape] : fixed.shapes) check_input_name(model, name);
  for (const auto& [name, value] : fixed.values) check_input_name(model, name);
  save_model(model, options.target, fixed);
  if (extension_of(options.target) != ".tosa") return;
  const Model written = Model::load(options.target, limits_in_force());
  note_narrowed_ports(model.inputs(), written.inputs());
  note_narrowed_ports(model.outputs(), written.outputs());
}

}  // namespace weft::cli
