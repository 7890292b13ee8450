#include "formats/onnx/call.h"

#include <algorithm>

#include "ir/build.h"

namespace weft::onnx {

Call::Call(const Node& node, ir::Operands inputs, int opset, ir::Graph& graph, TapedContents& contents)
    : node_(node),
      inputs_(inputs),
      opset_(opset),
      graph_(graph),
      contents_(contents),
      input_was_read_(inputs.size()),
      attribute_was_read_(node.attributes.size()) {}

Value Call::input(int position, TypeSet types) {
  const Value value = optional_input(position, types);
  if (!value) fail(ErrorKind::invalid_argument, "input {} is missing", position);
  return value;
}

Value Call::optional_input(int position, TypeSet types) {
  if (position >= std::ssize(inputs_) || !inputs_[position]) return {};
  input_was_read_[position] = true;
  if (!types.contains(inputs_[position].type())) {
    fail(ErrorKind::invalid_argument, "{} must be {}", describe_input(position), types);
  }
  return inputs_[position];
}

std::vector<Value> Call::inputs(TypeSet types) {
  std::vector<Value> all{input(0, types)};
  for (int position = 1; position < std::ssize(inputs_); ++position) all.push_back(input(position, {all[0].type()}));
  return all;
}

Value Call::scalar_input(int position, TypeSet types) {
  const Value value = input(position, types);
  if (!(product(value.shape()) == 1).holds()) {
    fail(ErrorKind::invalid_argument, "{} must have one element", describe_input(position));
  }
  return reshape(value, {});
}

const TapedContents::Elements& Call::contents(int position, TypeSet types) {
  const TapedContents::Elements* elements = contents_.demand(input(position, types));
  if (elements == nullptr) {
    fail(ErrorKind::unsupported, "{} is computed from data; shapes and axes that depend on data are not supported",
         describe_input(position));
  }
  return *elements;
}

Shape Call::sizes(int position) {
  Shape all;
  for (const Element& element : contents(position, {int32, int64})) all.push_back(element.integer());
  return all;
}

std::optional<Shape> Call::sizes(int position, int since, std::string_view name) {
  if (opset_ >= since) return optional_input(position) ? std::optional(sizes(position)) : std::nullopt;
  return list(name);
}

Shape Call::required_sizes(int position, int since, std::string_view name) {
  if (opset_ >= since) return sizes(position);
  if (std::optional<Shape> given = list(name)) return *std::move(given);
  refuse_absence(name);
}

std::optional<Scalar> Call::constant(int position) {
  const TapedContents::Elements* elements = contents_.known(input(position));
  if (elements == nullptr || elements->size() != 1 || !elements->front().is_plain()) return std::nullopt;
  return elements->front().force();
}

std::optional<Shape> Call::list(std::string_view name) {
  const std::optional<Integers> given = attribute<Integers>(name);
  return given ? std::optional(Shape(given->begin(), given->end())) : std::nullopt;
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string_view chosen = attribute<std::string_view>(name).value_or("");
  if (chosen.empty()) return *choices.begin();
  if (std::ranges::count(choices, chosen) == 0) {
    fail(ErrorKind::unsupported, "{} {} is not supported; expected one of {}", name, quote(chosen),
         join(choices, ", "));
  }
  return chosen;
}

void Call::check_all_was_read() const {
  for (int position = 0; position < std::ssize(inputs_); ++position) {
    if (inputs_[position] && !input_was_read_[position]) {
      fail(ErrorKind::unsupported, "{} is not supported in opset {}", describe_input(position), opset_);
    }
  }
  for (size_t position = 0; position < node_.attributes.size(); ++position) {
    if (attribute_was_read_[position]) continue;
    fail(ErrorKind::unsupported, "the attribute {} is not supported in opset {}",
         quote(node_.attributes[position].name), opset_);
  }
}

const Attribute* Call::find(std::string_view name) {
  const auto has_name = [&](const Attribute& attribute) { return attribute.name == name; };
  const auto found = std::ranges::find_if(node_.attributes, has_name);
  if (found == node_.attributes.end()) return nullptr;
  if (std::any_of(found + 1, node_.attributes.end(), has_name)) {
    fail(ErrorKind::invalid_argument, "the attribute {} is given twice", quote(name));
  }
  attribute_was_read_[found - node_.attributes.begin()] = true;
  return &*found;
}

std::string Call::describe_input(int position) const {
  return format("input {} ({}, {})", position, quote(node_.inputs[position]), inputs_[position].tensor_type());
}

void Call::refuse_kind(std::string_view name) {
  fail(ErrorKind::invalid_argument, "the attribute {} has the wrong type", quote(name));
}

void Call::refuse_absence(std::string_view name) {
  fail(ErrorKind::invalid_argument, "the attribute {} is missing", quote(name));
}

}  // namespace weft::onnx
