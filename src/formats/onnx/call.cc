#include "formats/onnx/call.h"

#include <algorithm>

#include "formats/onnx/sequence.h"
#include "formats/onnx/tracer.h"
#include "ir/build.h"

namespace weft::onnx {

std::vector<Value> look_up(const Strings& names, const Scope& scope) {
  std::vector<Value> values;
  values.reserve(names.size());
  for (const std::string_view name : names) values.push_back(name.empty() ? Value() : scope.at(name));
  return values;
}

Call::Call(const Node& node, const Scope& scope, Tracer& tracer)
    : node_(node),
      scope_(scope),
      tracer_(tracer),
      inputs_(look_up(node.inputs, scope)),
      input_was_read_(inputs_.size()),
      attribute_was_read_(node.attributes.size()) {}

ir::Graph& Call::graph() const { return tracer_.graph(); }

Value Call::input(int position, TypeSet types) {
  const Value value = optional_input(position, types);
  if (!value) fail(ErrorKind::invalid_argument, "input {} is missing", position);
  return value;
}

Value Call::optional_input(int position, TypeSet types) {
  const Value value = any_input(position);
  if (is_sequence(value)) fail(ErrorKind::invalid_argument, "input {} is a sequence, but must be a tensor", position);
  if (value && !types.contains(value.type())) {
    fail(ErrorKind::invalid_argument, "{} must be {}", describe_input(position), types);
  }
  return value;
}

Value Call::any_input(int position) {
  if (position >= input_count()) return {};
  input_was_read_[position] = true;
  return inputs_[position];
}

Value Call::sequence_input(int position) {
  const Value value = any_input(position);
  if (!is_sequence(value)) fail(ErrorKind::invalid_argument, "input {} must be a sequence", position);
  return value;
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

const SymbolicContents::Elements& Call::contents(int position, TypeSet types) {
  const Value value = input(position, types);
  return with_context([&] { return describe_input(position); },
                      [&]() -> const SymbolicContents::Elements& { return tracer_.contents().demand(value); });
}

Dim Call::size(int position) {
  scalar_input(position, {int32, int64});
  return sizes(position)[0];
}

Shape Call::sizes(int position) {
  Shape all;
  for (const Element& element : contents(position, {int32, int64})) all.push_back(element.integer());
  return all;
}

std::optional<Shape> Call::sizes(int position, int since, std::string_view name) {
  if (opset() >= since) return optional_input(position) ? std::optional(sizes(position)) : std::nullopt;
  return list(name);
}

Shape Call::required_sizes(int position, int since, std::string_view name) {
  if (opset() >= since) return sizes(position);
  if (std::optional<Shape> given = list(name)) return *std::move(given);
  refuse_absence(name);
}

std::optional<Scalar> Call::constant(int position) {
  const SymbolicContents::Elements* elements = tracer_.contents().known(input(position));
  if (elements == nullptr || elements->size() != 1 || !elements->front().is_static()) return std::nullopt;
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

std::vector<std::string> Call::unread() const {
  std::vector<std::string> faults;
  const auto add = [&](const std::string& what) {
    faults.push_back(format("{} is not supported in opset {}", what, opset()));
  };
  for (int position = 0; position < std::ssize(inputs_); ++position) {
    if (inputs_[position] && !input_was_read_[position]) add(describe_input(position));
  }
  for (size_t position = 0; position < node_.attributes.size(); ++position) {
    if (!attribute_was_read_[position]) add("the attribute " + quote(node_.attributes[position].name));
  }
  return faults;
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
