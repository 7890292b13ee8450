#include "export/trace.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <unordered_map>

#include "export/emit.h"
#include "export/folding.h"
#include "ir/build.h"
#include "ir/graph.h"
#include "ir/host_op.h"
#include "ir/packing.h"
#include "ir/rewrite.h"
#include "ir/tape.h"
#include "ops/check.h"
#include "ops/fields.h"

namespace weft::exporter {
namespace {

using ir::Dim;
using ir::Value;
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

using NamedSizes = std::map<std::string, int64_t>;

// Those that are given under a dimension's name, and else those that follow from the shape of an input that has it.
NamedSizes sizes_by_name(const std::vector<Port>& inputs, const FixedInputs& fixed) {
  NamedSizes sizes;
  for (const auto& [name, shape] : fixed.shapes) {
    if (!names_dimension(inputs, name)) continue;
    check(shape.size() == 1 && shape[0] >= 0, "{} is a dimension, so it takes one size of 0 or more, not {}",
          quote(name), shape);
    sizes[name] = shape[0];
  }
  for (const Port& port : inputs) {
    const auto given = fixed.shapes.find(port.name);
    if (given == fixed.shapes.end() || !port.shape || port.shape->size() != given->second.size()) continue;
    for (size_t axis = 0; axis < port.shape->size(); ++axis) {
      if (!has_own_name((*port.shape)[axis])) continue;
      const auto& [name, size] = *sizes.emplace((*port.shape)[axis].name, given->second[axis]).first;
      check(size == given->second[axis] || !fixed.shapes.contains(name) || !names_dimension(inputs, name),
            "input {} is {} and has the shape {}, but {} is given as {}", quote(port.name), port, given->second,
            quote(name), size);
    }
  }
  return sizes;
}

void fix_named_sizes(SettledInput& input, const NamedSizes& sizes) {
  if (!input.port.shape) return;
  for (Dimension& dimension : *input.port.shape) {
    const auto found = sizes.find(dimension.name);
    if (dimension.size || found == sizes.end()) continue;
    const int64_t size = found->second;
    check(size <= dimension.maximum.value_or(size), "it is {}, which does not allow {} to be {}", input.port,
          found->first, size);
    dimension = size;
    input.is_fixed = true;
  }
}

void fix_value(SettledInput& input, const Number& value) {
  Port& port = input.port;
  if (!port.shape) port.shape.emplace();
  check(!has_dynamic_size(*port.shape), "it is {}, so its shape must be fixed as well as its value", port);
  const Scalar number = ops::to_scalar(value);
  const Scalar held = number.cast(port.data_type);
  const bool fits = is_float(port.data_type) ? std::isfinite(held.real()) || !std::isfinite(number.real())
                                             : held.real() == number.real();
  check(fits, "it is {}, which cannot hold {}", port, number);
  input.value = held;
  input.is_fixed = true;
}

using Substitutes = std::unordered_map<Value, Value>;

// What a dynamic size is taken to be. Any value but 1 would do, for 1 broadcasts.
constexpr int64_t made_up_size = 64;

// Copies what `roots` depend on into `graph`, and labels each operation that has no label.
std::vector<Value> copy_into(ir::Graph& graph, ir::Operands roots, Substitutes copies) {
  copies[Value()] = Value();
  const auto copies_of = [&](ir::Operands values) {
    std::vector<Value> results;
    for (const Value value : values) results.push_back(copies.at(value));
    return results;
  };
  for (const ir::Node* node : ir::schedule(roots)) {
    if (node->as<ir::Input>() != nullptr) continue;
    const bool needs_label = node->label.empty() && node->as<ir::Literal>() == nullptr;
    graph.set_label(needs_label ? format("{}_{}", node->name(), node->id) : std::string(node->label));
    const ir::Node& copy = graph.add(node->operation, copies_of(node->operands));
    for (const Value value : node->values()) copies[value] = Value(copy, value.result());
  }
  graph.set_label("");
  return copies_of(roots);
}

// Answers a trace's questions from constants and from the inputs whose values are fixed.
class FixedValues final : public ir::Oracle {
 public:
  FixedValues(const ir::Source& source, std::string_view file) : source_(source), file_(file) {}

  void fix(Value input, Scalar value) { values_[input] = value; }

  // Stands a constant of `graph` in for each fixed input.
  Substitutes constants_in(ir::Graph& graph) const {
    Substitutes constants;
    for (const auto& [input, value] : values_) constants[input] = fill(graph, value, input.shape());
    return constants;
  }

  std::vector<Dim> observe(Value value) override {
    check_known(value);
    ir::Graph graph;
    graph.set_outputs(copy_into(graph, {&value, 1}, constants_in(graph)));
    ir::lower(graph, [](const ir::Node&) { return false; });
    const auto is_static = [](const ir::Node* node) { return ir::is_static(*node); };
    if (!std::ranges::all_of(graph.schedule(), is_static)) refuse("dynamic dimensions", "fix the inputs' shapes");
    const Constant data = fold(graph.outputs()[0]);
    std::vector<Dim> elements;
    for (int64_t index = 0; index < data.descriptor().element_count(); ++index) {
      const Scalar element = data.element(index);
      elements.emplace_back(is_float(element.type()) ? std::bit_cast<int64_t>(element.real()) : element.integer());
    }
    return elements;
  }

  std::vector<ir::TensorType> discover(int, const ir::Operation&, ir::Operands) override {
    fail(ErrorKind::unsupported, "its sizes depend on data, which weft cannot write in {}", file_);
  }

 private:
  void check_known(Value value) const {
    std::vector<std::string> unknown;
    for (const ir::Node* node : ir::schedule({&value, 1})) {
      const auto* input = node->as<ir::Input>();
      if (input == nullptr || values_.contains(Value(*node))) continue;
      unknown.push_back(quote(source_.inputs()[input->position].name));
    }
    if (!unknown.empty()) refuse("the values of " + join(unknown, ", "), "fix them, as `weft convert --value` does");
  }

  [[noreturn]] void refuse(std::string_view cause, std::string_view remedy) const {
    fail(ErrorKind::unsupported, "a size or a branch is computed from {}, which weft cannot write in {}; {}", cause,
         file_, remedy);
  }

  const ir::Source& source_;
  std::string_view file_;
  std::unordered_map<Value, Scalar> values_;
};

}  // namespace

bool has_dynamic_size(const std::vector<Dimension>& shape) {
  return std::ranges::any_of(shape, [](const Dimension& size) { return !size.size; });
}

bool has_own_name(const Dimension& size) { return !size.name.empty() && !size.name.starts_with('?'); }

bool names_dimension(const std::vector<Port>& inputs, std::string_view name) {
  const auto has_it = [&](const Port& port) {
    return port.shape && std::ranges::count(*port.shape, name, &Dimension::name) > 0;
  };
  return !name.empty() && std::ranges::count(inputs, name, &Port::name) == 0 && std::ranges::any_of(inputs, has_it);
}

std::vector<SettledInput> settle(const std::vector<Port>& inputs, const FixedInputs& fixed) {
  std::vector<SettledInput> settled;
  for (const Port& port : inputs) settled.push_back({port});
  const auto apply = [&](const std::string& name, const auto& fix, const auto& setting) {
    const auto port = std::ranges::find(inputs, name, &Port::name);
    check(port != inputs.end(), "the model has no input {}", quote(name));
    with_context([&] { return "input " + quote(name); }, [&] { fix(settled[port - inputs.begin()], setting); });
  };
  const NamedSizes sizes = sizes_by_name(inputs, fixed);
  for (const auto& [name, shape] : fixed.shapes) {
    if (!names_dimension(inputs, name)) apply(name, fix_shape, shape);
  }
  for (SettledInput& input : settled)
    with_context([&] { return "input " + quote(input.port.name); }, [&] { fix_named_sizes(input, sizes); });
  for (const auto& [name, value] : fixed.values) apply(name, fix_value, value);
  return settled;
}

Trace::Trace(const ir::Source& source, const FixedInputs& fixed, std::string_view file, DynamicSizes dynamic_sizes)
    : file_(file) {
  if (!source.variables().empty()) {
    fail(ErrorKind::unsupported, "the model has variables that last between runs, which weft cannot write in {}", file);
  }
  if (source.draws_random_numbers())
    fail(ErrorKind::unsupported, "the model draws random numbers, which weft cannot write in {}", file);

  ir::Graph scratch;
  FixedValues fixed_values(source, file);
  Substitutes inputs;
  std::map<std::string, Dim> named_sizes;
  std::vector<std::string> dynamic_inputs;
  for (SettledInput& settled : settle(source.inputs(), fixed)) {
    Port& port = settled.port;
    check(port.shape.has_value(), "input {}: its rank is unknown, so its shape must be fixed", quote(port.name));
    for (Dimension& size : *port.shape) size.name = has_own_name(size) ? size.name : "";
    const Value input = scratch.add_input(type_of(port, named_sizes));
    if (settled.value) {
      fixed_values.fix(input, *settled.value);
      continue;
    }
    if (has_dynamic_size(*port.shape)) dynamic_inputs.push_back(format("{} ({})", quote(port.name), port));
    inputs[input] = graph_.add_input(input.tensor_type());
    interface_.inputs.push_back(std::move(port));
  }
  if (dynamic_sizes == DynamicSizes::refused && !dynamic_inputs.empty()) {
    fail(ErrorKind::unsupported, "{} has no dynamic dimensions; fix the shape of {}, as `weft convert --shape` does",
         file, join(dynamic_inputs, ", "));
  }

  scratch.set_oracle(&fixed_values);
  const std::vector<Value> results = source.trace(scratch, scratch.inputs());
  inputs.merge(fixed_values.constants_in(graph_));
  graph_.set_outputs(copy_into(graph_, results, std::move(inputs)));
  for (const Port& port : source.outputs()) interface_.outputs.push_back(port.name);
}

ir::TensorType Trace::type_of(const Port& port, std::map<std::string, Dim>& named_sizes) {
  ir::TensorType type{port.data_type};
  for (const Dimension& size : *port.shape) {
    if (size.size) {
      type.shape.emplace_back(*size.size);
      continue;
    }
    if (size.name.empty() || !named_sizes.contains(size.name)) named_sizes[size.name] = tape_.parameter(made_up_size);
    type.shape.push_back(named_sizes[size.name]);
  }
  return type;
}

void Trace::check_no_guards() {
  const std::map<int, Dim> slots = sizes_behind(tape_.guarded(), [](int) { return false; });
  const auto decides = [&](Dim size) { return slots.contains(ir::Tape::slot(size).value_or(-1)); };
  std::vector<std::string> inputs;
  for (size_t position = 0; position < interface_.inputs.size(); ++position) {
    const Port& port = interface_.inputs[position];
    if (std::ranges::none_of(graph_.inputs()[position].shape(), decides)) continue;
    inputs.push_back(format("{} ({})", quote(port.name), port));
  }
  if (inputs.empty()) return;
  fail(ErrorKind::unsupported,
       "the model decides on a dynamic dimension, which {} cannot; fix the shape of {}, as `weft convert --shape` does",
       file_, join(inputs, ", "));
}

std::map<int, ir::Dim> sizes_behind(std::vector<ir::Dim> sizes, FunctionRef<bool(int slot)> is_known) {
  std::map<int, ir::Dim> found;
  while (!sizes.empty()) {
    const ir::Dim size = sizes.back();
    sizes.pop_back();
    const std::optional<int> slot = ir::Tape::slot(size);
    if (!slot || is_known(*slot) || !found.emplace(*slot, size).second) continue;
    std::ranges::copy(ir::Tape::formula(size).arguments, std::back_inserter(sizes));
  }
  return found;
}

Stateless::Stateless(const ir::Source& source) : source_(source), inputs_(source.inputs()), outputs_(source.outputs()) {
  Names taken;
  for (const Port& port : inputs_) taken.take(port.name);
  for (const Port& port : outputs_) taken.take(port.name);
  std::vector<Port> firsts;
  for (size_t position = 0; position < source.variables().size(); ++position) {
    const Constant& first = source.variables()[position];
    const auto port = [&](const std::string& name) {
      const auto& [type, shape] = first.descriptor();
      return Port{taken.take(name), type, std::vector<Dimension>(shape.begin(), shape.end())};
    };
    const std::string& name = inputs_.emplace_back(port(source.variable_name(position))).name;
    outputs_.push_back(port(name + ".next"));
    if (std::ranges::all_of(first.bytes(), [](std::byte each) { return each == std::byte{0}; })) continue;
    firsts.push_back(port(name + ".first"));
    first_values_.push_back(first);
  }
  outputs_.insert(outputs_.end(), firsts.begin(), firsts.end());
}

std::vector<ir::Value> Stateless::trace(ir::Graph& graph, ir::Operands given) const {
  std::vector<ir::Value> results = source_.trace(graph, given);
  for (const Constant& first : first_values_) results.push_back(ir::PackedConstant(first).add_to(graph));
  return results;
}

}  // namespace weft::exporter
