#include "inputs.h"

#include <algorithm>
#include <charconv>
#include <random>

#include "base/error.h"
#include "npy.h"
#include "npz.h"

namespace weft::cli {
namespace {

using Shapes = std::map<std::string, std::vector<int64_t>>;

// Names and paths may both hold '=', so the longest input name that fits decides where one ends.
size_t name_length(const std::string& assignment, const Model& model) {
  size_t length = assignment.find('=');
  for (const Port& port : model.inputs()) {
    if (assignment.starts_with(port.name + '=')) length = std::max(length, port.name.size());
  }
  return length;
}

Tensor tensor_of(const Context& context, const OperandDescriptor& descriptor, std::span<const std::byte> bytes) {
  const Tensor tensor = context.create_tensor(descriptor, {.writable = true});
  context.write_tensor(tensor, bytes);
  return tensor;
}

Tensor random_tensor(const Context& context, const OperandDescriptor& descriptor, std::mt19937& random) {
  const Memory memory(descriptor.byte_length());
  // 4-bit elements lie two to a byte, and the byte 0 or 1 is a pair that will do.
  const DataType type = bit_width(descriptor.data_type) == 4 ? uint8 : descriptor.data_type;
  const auto count = static_cast<int64_t>(memory.size() / element_size(type));
  for (int64_t index = 0; index < count; ++index) {
    const auto bits = static_cast<int64_t>(random());
    Scalar::from_real(type, is_float(type) ? bits * 0x1p-31 - 1 : bits % 2).store(memory.data(), index);
  }
  return tensor_of(context, descriptor, memory.bytes());
}

std::optional<int64_t> size_called(const std::string& name, const Model& model, const Shapes& known) {
  for (const Port& port : model.inputs()) {
    const auto shape = known.find(port.name);
    if (name.empty() || shape == known.end() || !port.shape || port.shape->size() != shape->second.size()) continue;
    const auto dimension = std::ranges::find(*port.shape, name, &Dimension::name);
    if (dimension != port.shape->end()) return shape->second[dimension - port.shape->begin()];
  }
  return std::nullopt;
}

std::vector<int64_t> shape_for(const Port& port, const Model& model, const Shapes& known) {
  if (const auto given = known.find(port.name); given != known.end()) return given->second;
  std::vector<int64_t> sizes;
  bool complete = port.shape.has_value();
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
    const std::optional<int64_t> size = dimension.size ? dimension.size : size_called(dimension.name, model, known);
    complete = complete && size;
    sizes.push_back(size.value_or(1));
  }
  if (!complete) {
    fail(ErrorKind::invalid_argument, "input {} is {}; give its sizes, as in --shape {}", quote(port.name), port,
         quote(port.name + '=' + (port.shape ? join(sizes, "x") : "1x128")));
  }
  return sizes;
}

}  // namespace

Tensors read_inputs(const Context& context, const Model& model, const ModelOptions& options) {
  std::map<std::string, Constant> arrays;
  for (const std::string& assignment : options.arrays) {
    const std::string name = assignment.substr(0, name_length(assignment, model));
    if (!arrays.emplace(name, read_npy(assignment.substr(name.size() + 1))).second) {
      fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
    }
  }
  if (!options.archive.empty()) arrays.merge(read_npz(options.archive));
  for (const Port& port : model.inputs()) {
    const auto array = arrays.find(port.name);
    if (array == arrays.end()) continue;
    with_context([&] { return "input " + quote(port.name); },
                 [&] { array->second = restore_type(array->second, port.data_type); });
  }
  Tensors tensors;
  for (const auto& [name, array] : arrays) tensors.emplace(name, tensor_of(context, array.descriptor(), array.bytes()));
  return tensors;
}

void add_random_inputs(const Context& context, const Model& model, const std::vector<std::string>& shapes,
                       Tensors& inputs) {
  Shapes known;
  for (const auto& [name, tensor] : inputs) known.emplace(name, tensor.descriptor().shape);
  for (const std::string& text : shapes) {
    const auto [name, sizes] = parse_shape(text).value();
    if (!known.emplace(name, sizes).second) fail(ErrorKind::invalid_argument, "input {} is given twice", quote(name));
  }
  std::vector<std::string> names;
  for (const Port& port : model.inputs()) names.push_back(quote(port.name));
  for (const auto& [name, sizes] : known) {
    if (std::ranges::count(model.inputs(), name, &Port::name) == 0) {
      fail(ErrorKind::invalid_argument, "the model has no input {}; it has {}", quote(name),
           names.empty() ? "none" : join(names, ", "));
    }
  }
  std::mt19937 random;
  for (const Port& port : model.inputs()) {
    if (inputs.contains(port.name)) continue;
    const OperandDescriptor descriptor{port.data_type, shape_for(port, model, known)};
    with_context([&] { return "input " + quote(port.name); },
                 [&] { inputs.emplace(port.name, random_tensor(context, descriptor, random)); });
  }
}

std::vector<NamedTensor> named(const Tensors& tensors) {
  std::vector<NamedTensor> list;
  for (const auto& [name, tensor] : tensors) list.push_back({name, tensor});
  return list;
}

std::vector<NamedTensor> named(const std::vector<Port>& ports, const std::vector<Tensor>& tensors) {
  std::vector<NamedTensor> list;
  list.reserve(ports.size());
  for (const Port& port : ports) list.push_back({port.name, tensors[list.size()]});
  return list;
}

std::optional<NamedShape> parse_shape(std::string_view text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos) return std::nullopt;
  NamedShape shape{std::string(text.substr(0, sign)), {}};
  for (text.remove_prefix(sign + 1); !text.empty();) {
    if (!shape.sizes.empty()) {
      if (text[0] != 'x' && text[0] != 'X') return std::nullopt;
      text.remove_prefix(1);
    }
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.sizes.emplace_back());
    if (error != std::errc() || shape.sizes.back() < 0) return std::nullopt;
    text.remove_prefix(end - text.data());
  }
  return shape;
}

std::optional<NamedValue> parse_value(std::string_view text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos) return std::nullopt;
  const auto parse = [&](auto& number) {
    const auto [end, error] = std::from_chars(text.data() + sign + 1, text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size();
  };
  const std::string name(text.substr(0, sign));
  if (int64_t integer = 0; parse(integer)) return NamedValue{name, integer};
  if (double real = 0; parse(real)) return NamedValue{name, real};
  return std::nullopt;
}

}  // namespace weft::cli
