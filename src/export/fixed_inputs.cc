#include "export/fixed_inputs.h"

#include <algorithm>

#include "ops/check.h"
#include "ops/number.h"

namespace weft::exporter {
namespace {

using ops::check;

void fix_shape(SettledInput& input, const std::vector<int64_t>& shape) {
  check(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }), "{} has a negative size", shape);
  const auto fits = [](const Dimension& declared, int64_t size) {
    return size == declared.size.value_or(size) && size <= declared.maximum.value_or(size);
  };
  Port& port = input.port;
  check(!port.shape || std::ranges::equal(*port.shape, shape, fits), "it is {}, which does not allow {}", port, shape);
  port.shape.emplace(shape.begin(), shape.end());
  input.is_fixed = true;
}

void fix_value(SettledInput& input, const Number& value) {
  Port& port = input.port;
  if (!port.shape) port.shape.emplace();
  check(!has_dynamic_size(*port.shape), "it is {}, so its shape must be fixed as well as its value", port);
  const Scalar number = ops::to_scalar(value);
  const Scalar held = number.cast(port.data_type);
  check(is_float(port.data_type) || held.real() == number.real(), "it is {}, which cannot hold {}", port, number);
  input.value = held;
  input.is_fixed = true;
}

}  // namespace

bool has_dynamic_size(const std::vector<Dimension>& shape) {
  return std::ranges::any_of(shape, [](const Dimension& size) { return !size.size; });
}

std::vector<SettledInput> settle(const std::vector<Port>& inputs, const FixedInputs& fixed) {
  std::vector<SettledInput> settled;
  for (const Port& port : inputs) settled.push_back({port});
  const auto apply = [&](const auto& given, const auto& fix) {
    for (const auto& entry : given) {
      const auto port = std::ranges::find(inputs, entry.first, &Port::name);
      check(port != inputs.end(), "the model has no input {}", quote(entry.first));
      with_context([&] { return "input " + quote(port->name); },
                   [&] { fix(settled[port - inputs.begin()], entry.second); });
    }
  };
  apply(fixed.shapes, fix_shape);
  apply(fixed.values, fix_value);
  return settled;
}

}  // namespace weft::exporter
