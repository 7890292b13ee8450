#include "given_inputs.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "base/error.h"
#include "definitions.h"
#include "text.h"

namespace weft::python {
namespace {

std::string as_keyword(const Shapes& shapes) {
  std::vector<std::string> entries;
  for (const auto& [name, sizes] : shapes)
    entries.push_back(sizes.size() == 1 ? format("{}: {}", quote(name), sizes[0])
                                        : format("{}: {}", quote(name), sizes));
  return format("shapes={{{}}}", join(entries, ", "));
}

}  // namespace

exporter::FixedInputs fixed_inputs(const Shapes& shapes, const Values& values) {
  exporter::FixedInputs fixed{shapes};
  for (const auto& [name, value] : values)
    fixed.values[name] = std::visit([](auto number) { return Number(number); }, value);
  return fixed;
}

tools::Arrays copy_arrays(const nb::dict& arrays, std::string_view role) {
  tools::Arrays copies;
  for (const auto& entry : arrays) {
    const std::string name = text_of(entry.first);
    const Array array =
        with_context([&] { return format("{} {}", role, quote(name)); }, [&] { return constant_array(entry.second); });
    copies.emplace(name, Constant::copy_of(array.descriptor, array.bytes));
  }
  return copies;
}

void define_given_inputs(nb::module_& module) {
  nb::class_<tools::GivenInputs>(module, "GivenInputs")
      .def("__init__",
           [](tools::GivenInputs* given, const nb::dict& arrays, const Shapes& shapes, const Values& values) {
             new (given) tools::GivenInputs{copy_arrays(arrays, "input"), fixed_inputs(shapes, values), as_keyword};
           });
}

}  // namespace weft::python
