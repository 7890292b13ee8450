#include "convert.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "api/model_saving.h"

namespace weft::python {
namespace {

using Shapes = std::map<std::string, std::vector<int64_t>>;
using Values = std::map<std::string, std::variant<int64_t, uint64_t, double>>;

void convert(const std::filesystem::path& source, const std::filesystem::path& target,
             const std::optional<Shapes>& shapes, const std::optional<Values>& values) {
  writing::FixedInputs fixed{shapes.value_or(Shapes())};
  for (const auto& [name, value] : values.value_or(Values())) {
    fixed.values[name] = std::visit([](auto number) { return Number(number); }, value);
  }
  save_model(Model::load(source), target, fixed);
}

}  // namespace

void define_convert(nanobind::module_& module) {
  using namespace nanobind::literals;
  module.def("convert", convert, "source"_a, "target"_a, nanobind::kw_only(), "shapes"_a = nanobind::none(),
             "values"_a = nanobind::none(), nanobind::call_guard<nanobind::gil_scoped_release>(),
             "Writes a model in the format that the target's extension names, with some inputs fixed if need be.");
}

}  // namespace weft::python
