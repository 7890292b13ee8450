// weft convert
#include "api/raising.h"
#include "base/error.h"
#include "commands.h"
#include "inputs.h"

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
  const FixedInputs fixed{by_name<decltype(fixed.shapes)>(options.shapes, parse_shape),
                          by_name<decltype(fixed.values)>(options.values, parse_value)};
  const Model model = Model::load(options.source);
  (fixed.shapes.empty() && fixed.values.empty() ? model : as_webnn(model, fixed)).save(options.target);
}

}  // namespace weft::cli
