// One ONNX node as its importer sees it.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/onnx/network.h"
#include "formats/symbolic_contents.h"
#include "ir/graph.h"

namespace weft::onnx {

using ir::Dim;
using ir::Shape;
using ir::Value;
using symbolic::at_least_zero;
using symbolic::ceil;
using symbolic::Element;
using symbolic::is_never_negative;
using symbolic::sizes_value;
using symbolic::SymbolicContents;

class Tracer;

// The values that a network has named so far.
using Scope = std::unordered_map<std::string_view, Value>;

// An empty name gives no value.
std::vector<Value> look_up(const Strings& names, const Scope& scope);

// Remembers which inputs and attributes were asked for, so that none can be ignored by oversight.
class Call {
 public:
  Call(const Node& node, const Scope& scope, Tracer& tracer);

  const Node& node() const { return node_; }
  int opset() const { return node_.opset; }
  Tracer& tracer() const { return tracer_; }
  ir::Graph& graph() const;
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int position) const { return position < output_count() && !node_.outputs[position].empty(); }

  // Inputs

  Value input(int position, TypeSet types = any_type);
  Value optional_input(int position, TypeSet types = any_type);
  // A tensor, a sequence or nothing.
  Value any_input(int position);
  Value sequence_input(int position);
  // What one of the node's graphs reads from outside itself.
  std::vector<Value> captures(const Network& network) const { return look_up(network.captures, scope_); }
  // At least one, all of one type.
  std::vector<Value> inputs(TypeSet types = any_type);
  // As a tensor of rank 0. It must have one element.
  Value scalar_input(int position, TypeSet types = any_type);

  // The contents of an input that decides a shape. If they depend on data, that ends a stage.
  const SymbolicContents::Elements& contents(int position, TypeSet types = any_type);
  Shape sizes(int position);
  // Of an input that has one element.
  Dim size(int position);
  // Of a list that was the attribute `name` until opset `since` made it an input.
  std::optional<Shape> sizes(int position, int since, std::string_view name);
  Shape required_sizes(int position, int since, std::string_view name);
  // The input's only element, if it has one and that is the same in every run.
  std::optional<Scalar> constant(int position);

  // Attributes

  template <class T>
  std::optional<T> attribute(std::string_view name) {
    const Attribute* found = find(name);
    if (found == nullptr) return std::nullopt;
    if (const T* value = std::get_if<T>(&found->value)) return *value;
    refuse_kind(name);
  }
  template <class T>
  T required(std::string_view name) {
    if (std::optional<T> value = attribute<T>(name)) return *std::move(value);
    refuse_absence(name);
  }
  int64_t integer(std::string_view name, int64_t otherwise) { return attribute<int64_t>(name).value_or(otherwise); }
  float real(std::string_view name, float otherwise) { return attribute<float>(name).value_or(otherwise); }
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  std::optional<Shape> list(std::string_view name);
  // One of `choices`, and by default the first.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // For an attribute that cannot change the result.
  void ignore(std::string_view name) { find(name); }

  // A message for each input and attribute that was not asked for.
  std::vector<std::string> unread() const;

 private:
  const Attribute* find(std::string_view name);
  std::string describe_input(int position) const;
  [[noreturn]] static void refuse_kind(std::string_view name);
  [[noreturn]] static void refuse_absence(std::string_view name);

  const Node& node_;
  const Scope& scope_;
  Tracer& tracer_;
  std::vector<Value> inputs_;
  std::vector<bool> input_was_read_;
  std::vector<bool> attribute_was_read_;
};

}  // namespace weft::onnx
