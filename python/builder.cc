// What weftnn.GraphBuilder is made of: the builder's by-name entry, and a description of each operator.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/builder_state.h"
#include "arrays.h"
#include "base/error.h"
#include "definitions.h"
#include "ops/catalog.h"
#include "text.h"

namespace weft::python {
namespace {

using namespace nb::literals;
using Operands = std::vector<std::pair<std::string, Operand>>;

std::vector<NamedOperand> named(const Operands& operands) {
  std::vector<NamedOperand> result;
  result.reserve(operands.size());
  for (const auto& [name, operand] : operands) result.push_back({name, operand});
  return result;
}

Number to_number(nb::handle value) {
  if (int64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  if (uint64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  if (double real = 0; nb::try_cast(value, real)) return real;
  fail(ErrorKind::invalid_argument, "{} is not a number that a tensor could hold", nb::repr(value).c_str());
}

// From Python's own types, to which weftnn has reduced what it was given.
OptionValue to_value(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::str>(value)) return text_of(value);
  if (nb::isinstance<Dimension>(value)) return nb::cast<Dimension>(value);
  if (!nb::isinstance<nb::list>(value)) return to_number(value);
  std::vector<OptionValue> entries;
  for (const nb::handle entry : value) entries.push_back(to_value(entry));
  return entries;
}

std::vector<Operand> apply(GraphBuilder& builder, const std::string& name, const Operands& operands,
                           const nb::dict& options, const std::string& label) {
  std::vector<NamedOption> given;
  for (const auto& entry : options) {
    const std::string option = text_of(entry.first);
    const auto place = [&] { return format("{}: {}", ir::describe_call(name, label), option); };
    given.push_back({option, with_context(place, [&] { return to_value(entry.second); })});
  }
  return builder.apply(name, named(operands), given, label);
}

Operand add_input(GraphBuilder& builder, const std::string& name, nb::handle dtype,
                  const std::vector<Dimension>& shape) {
  const DataType type = with_context([&] { return "input " + quote(name); }, [&] { return to_data_type(dtype); });
  return builder.input(name, {type, shape});
}

Operand add_constant(GraphBuilder& builder, nb::handle value) {
  const Array array = with_context([] { return "constant"; }, [&] { return constant_array(value); });
  return builder.constant(array.descriptor, array.bytes);
}

nb::dict describe(const ops::Parameter& parameter) {
  constexpr std::array presences{"required", "optional", "repeated"};
  nb::dict described;
  described["name"] = to_str(parameter.name);
  described["presence"] = presences.at(static_cast<size_t>(parameter.presence));
  described["same_as"] = to_str(parameter.types.same_as);
  described["types"] = parameter.types.same_as.empty() ? to_string(parameter.types.webnn) : "";
  described["ranks"] = std::pair(parameter.ranks.webnn.min, parameter.ranks.webnn.max);
  return described;
}

nb::dict describe(const ops::FieldText& field, const ops::FieldType& type) {
  constexpr std::array entries{"truth", "integer", "number", "size", "data_type", "word"};
  constexpr std::array forms{"single", "list", "count_or_list"};
  nb::dict described;
  described["name"] = to_str(field.name);
  described["is_required"] = field.use == ops::FieldUse::argument;
  described["default"] = field.value;
  described["entry"] = entries.at(static_cast<size_t>(type.entry));
  described["form"] = forms.at(static_cast<size_t>(type.form));
  described["words"] = to_strs(type.words);
  return described;
}

nb::list describe_operators() {
  nb::list operators;
  for (const ops::Definition* definition : ops::all_operators()) {
    nb::list operands;
    for (const ops::Parameter& operand : definition->signature->operands()) operands.append(describe(operand));
    nb::list options;
    const std::vector fields = definition->fields(definition->with_defaults(definition->kind).options());
    const std::vector types = definition->field_types();
    for (size_t index = 0; index < fields.size(); ++index) {
      if (fields[index].use != ops::FieldUse::internal) options.append(describe(fields[index], types[index]));
    }
    operators.append(nb::make_tuple(to_str(definition->name), operands, options,
                                    describe(definition->signature->result()), definition->gives_list));
  }
  return operators;
}

}  // namespace

void define_builder(nb::module_& module) {
  module.attr("MAX_RANK") = max_rank;
  module.def("operators", describe_operators);
  module.def("type_name", [](nb::handle dtype) { return to_str(to_string(to_data_type(dtype))); }, "dtype"_a.none());
  module.def("dtype", [](nb::handle dtype) { return to_dtype(to_data_type(dtype)); });

  nb::class_<Dimension>(module, "Dimension")
      .def(nb::init<>())
      .def(nb::init<int64_t>())
      .def_static("free", [](const std::string& name) { return Dimension::free(name); })
      .def_static("free", [](const std::string& name, int64_t maximum) { return Dimension::free(name, maximum); });

  nb::class_<Operand>(module, "Operand")
      .def_prop_ro("type_name", [](const Operand& operand) { return to_str(to_string(operand.data_type())); })
      .def_prop_ro("shape", [](const Operand& operand) { return to_shape(operand.shape()); });

  nb::class_<GraphBuilder>(module, "Builder")
      .def("__init__",
           [](GraphBuilder* builder, const Limits& limits) {
             const WithinBudget scope(limits);
             new (builder) GraphBuilder(make_recorder());
           })
      .def("input", add_input, "name"_a, "dtype"_a.none(), "shape"_a)
      .def("constant", add_constant, "value"_a.none())
      .def("scalar", [](GraphBuilder& builder, nb::handle value,
                        nb::handle dtype) { return builder.constant(to_data_type(dtype), to_number(value)); })
      .def("apply", apply)
      // The builder stays open, so that a graph that one backend refuses can be built for another.
      .def("source", [](const GraphBuilder& builder, const Operands& outputs) {
        return with_context([] { return "build"; }, [&] { return Access::state(builder)->model(named(outputs)); });
      });
}

}  // namespace weft::python
