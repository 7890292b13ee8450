#include "custom_operators.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "base/error.h"
#include "gil.h"
#include "text.h"

namespace weft::python {
namespace {

// A copy, since the function may keep it.
nb::object to_array(const onnx::CustomCall::Input& input) {
  if (input.descriptor == nullptr) return nb::none();
  Array array = new_array(*input.descriptor);
  std::copy_n(input.bytes.data(), input.bytes.size(), array.bytes.data());
  unpack(array);
  return std::move(array.owner);
}

void call_function(nb::handle function, onnx::CustomCall& call) {
  nb::list inputs;
  for (const onnx::CustomCall::Input& input : call.inputs()) inputs.append(to_array(input));
  const nb::object result = function(*inputs, **nb::cast(call.attributes()));
  const nb::tuple outputs = nb::isinstance<nb::tuple>(result) ? nb::borrow<nb::tuple>(result) : nb::make_tuple(result);
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Array array = with_context([&] { return format("the function's result {}", position); },
                                     [&] { return constant_array(outputs[position]); });
    std::copy_n(array.bytes.data(), array.bytes.size(), call.output(position, array.descriptor).data());
  }
}

}  // namespace

std::vector<onnx::CustomOperator> custom_operators(const nb::dict& functions) {
  std::vector<onnx::CustomOperator> operators;
  for (const auto& [key, value] : functions) {
    const std::string name = text_of(key);
    const size_t dot = name.rfind('.');
    operators.push_back(
        {dot != std::string::npos ? name.substr(0, dot) : "", name.substr(dot + 1),
         [function = nb::handle(value)](onnx::CustomCall& call) { with_gil([&] { call_function(function, call); }); }});
  }
  return operators;
}

}  // namespace weft::python
