#include "formats/tosa/tracer.h"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "base/budget.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "base/limits.h"
#include "formats/tosa/lowering/lowering.h"
#include "formats/tosa/network.h"
#include "formats/tosa/signatures.h"
#include "formats/tosa/validation.h"
#include "ir/range_check.h"
#include "ops/host/control.h"
#include "ops/host/fft.h"
#include "ops/lowering.h"

namespace weft::tosa {
namespace {

Symbols operator+(Symbols first, const Symbols& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class Convert>
auto each_of(const Symbols& symbols, const Convert& convert) {
  std::vector<decltype(convert(*symbols[0]))> converted;
  for (const Symbol* symbol : symbols) converted.push_back(convert(*symbol));
  return converted;
}

std::vector<ir::NamedValue> named(const Symbols& symbols, const std::vector<Value>& values) {
  size_t position = 0;
  return each_of(symbols, [&](const Symbol& symbol) { return ir::NamedValue{symbol.name, values[position++]}; });
}

// A block that a host op runs.
class BodySource final : public ir::Source {
 public:
  BodySource(const Tracer& tracer, const Body& body, Symbols inputs, Symbols outputs)
      : tracer_(tracer), body_(body), takes_(std::move(inputs)), gives_(std::move(outputs)) {}

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::vector<Value> trace(ir::Graph& graph, ir::Operands given) const override {
    return tracer_.trace(body_, takes_, gives_, graph, given);
  }

 private:
  const Tracer& tracer_;
  const Body& body_;
  Symbols takes_;
  Symbols gives_;
  std::vector<Port> inputs_ = each_of(takes_, port_of);
  std::vector<Port> outputs_ = each_of(gives_, port_of);
};

// Nothing if the trace is a writer's, which has no data.
std::optional<double> observed(Value number) {
  try {
    return ir::Real::from_bits(number.graph().oracle().observe(cast(number, float32))[0]).force();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    return std::nullopt;
  }
}

// What `validate` cannot know, a run checks.
void check_zero_points(const Site& site) {
  const std::span<const Parameter> parameters = signature_of(site.call.op).inputs;
  for (size_t position = 0; position < parameters.size(); ++position) {
    if (parameters[position].role != Role::zero_point) continue;
    if (site.call.input(position).is_constant() || site.call.input(position).type == DType::int8) continue;
    if (const std::optional<double> value = observed(site[position])) check_zero_point(site.call, position, *value);
  }
}

// The specification calls the result unpredictable if an index is out of range or a divisor is 0. A run then fails.
Site with_range_checks(Site site, FunctionRef<std::string()> place) {
  const Op op = site.call.op;
  if (op == Op::GATHER || op == Op::SCATTER) {
    site.values[1] = ir::apply(ir::RangeCheck{place(), "index", 0, site[0].size(1) - 1}, {site[1], site[1]});
  } else if (op == Op::INTDIV) {
    site.values[1] =
        ir::apply(ir::RangeCheck::of_division(place()), {site[1], map(ScalarOp::not_equal, {site[1], 0.0})});
  }
  return site;
}

std::function<void(ir::Invocation&)> as_host_op(const kind::Custom& attributes,
                                                const std::function<void(const CustomCall&)>& function) {
  return [attributes, function](ir::Invocation& invocation) {
    auto& kept = invocation.workspace().as<std::optional<CustomCall>>();
    CustomCall& call = kept ? *kept : kept.emplace(CustomCall{attributes});
    call.inputs.clear();
    call.outputs.clear();
    for (const TensorView input : invocation.operands())
      call.inputs.push_back({*input.descriptor, input.elements<std::byte>()});
    for (const HostTensor& output : invocation.results())
      call.outputs.push_back({output.descriptor(), output.elements<std::byte>()});
    function(call);
  };
}

// TOSA keeps the real and imaginary parts in two tensors, and does not scale the inverse.
std::vector<Value> lower_fourier(const Site& site) {
  std::vector<Value> parts;
  for (const Value part : site.values) parts.push_back(reshape(part, ops::splice(part.shape(), 3, 0, {1})));
  const bool is_real = site.call.op == Op::RFFT2D;
  const ops::host::Fft fft{.axes = 2, .inverse = !is_real && site.call.as<kind::Fft2d>().inverse, .one_sided = is_real};
  const Value spectrum = ir::apply(fft, {concat(std::move(parts), 3)});
  return {take(spectrum, 3, 0), take(spectrum, 3, 1)};
}

std::vector<Value> lower(const Site& site) {
  // clang-format off
  switch (signature_of(site.call.op).family) {
    case Family::convolution: return {lower_convolution(site)};
    case Family::pooling: return {lower_pooling(site)};
    case Family::matrix: return {lower_matrix(site)};
    case Family::fourier: return lower_fourier(site);
    case Family::elementwise: return {lower_elementwise(site)};
    case Family::reduction: return {lower_reduction(site)};
    case Family::movement: return {lower_movement(site)};
    case Family::indexing: return {lower_indexing(site)};
    case Family::resize: return {lower_resize(site)};
    case Family::rescale: return {lower_rescale(site)};
    default: return site.values;  // A copy from or to a variable.
  }
  // clang-format on
}

}  // namespace

Port port_of(const Symbol& symbol) {
  return {std::string(symbol.name), data_type(symbol.type),
          std::vector<Dimension>(symbol.shape.begin(), symbol.shape.end())};
}

Tracer::Tracer(const Network& network, const std::vector<CustomOperator>& custom_operators,
               const std::function<Constant(const Symbol&)>& data_of) {
  std::vector<Problem> problems;
  for (const Body& body : network.bodies) {
    for (const Call& call : body.calls) {
      const Symbols operands = call.inputs + call.outputs;
      for (const Symbol* operand : operands) {
        if (operand->rank() > max_rank) continue;  // No setting would help.
        with_context([&] { return quote(operand->name); }, [&] { check_limit(&Limits::rank, operand->rank()); });
      }
      const auto high =
          std::ranges::find_if(operands, [](const Symbol* operand) { return operand->rank() > max_rank; });
      if (high != operands.end()) {
        problems.push_back(body.problem(call, format("{} has more axes than weft's limit of {}", **high, max_rank)));
      } else if (signature_of(call.op).family == Family::constant) {
        constants_.emplace(&call.output(), data_of(call.output()));
      } else if (!call.bodies.empty()) {
        controls_.emplace(&call, control_flow(call));
      } else if (const auto* custom = std::get_if<kind::Custom>(call.attributes)) {
        const auto found = std::ranges::find_if(custom_operators, [&](const CustomOperator& known) {
          return known.domain_name == custom->domain_name && known.operator_name == custom->operator_name && known.run;
        });
        if (found == custom_operators.end()) {
          problems.push_back(
              body.problem(call, format("no function was given to weft::tosa::load for {} of the domain {}",
                                        quote(custom->operator_name), quote(custom->domain_name))));
          continue;
        }
        const ops::host::Custom callback{{each_of(call.outputs, tensor_type)},
                                         std::string(custom->domain_name),
                                         std::string(custom->operator_name),
                                         as_host_op(*custom, found->run)};
        controls_.emplace(&call, Control{callback, call.inputs, call.outputs});
      }
    }
  }
  refuse(problems, ErrorKind::unsupported);
}

// Variables, and what a region reads from around it, are passed like any other value. A region takes its own inputs,
// then the variables, then those captured values; it gives its own outputs, and then the variables.
Tracer::Control Tracer::control_flow(const Call& call) const {
  Symbols variables;
  Symbols captures;
  std::unordered_set<const Symbol*> seen;
  for (const Symbol* symbol : call.bodies[0]->borrowed + call.bodies[1]->borrowed) {
    if (!symbol->is_constant() && seen.insert(symbol).second)
      (symbol->is_variable() ? variables : captures).push_back(symbol);
  }
  const auto region = [&](size_t number) {
    const Body& body = *call.bodies[number];
    return std::make_shared<const BodySource>(*this, body, body.inputs + variables + captures,
                                              body.outputs + variables);
  };
  const ops::host::KnownResults known{each_of(call.outputs + variables, tensor_type)};
  return {call.op == Op::COND_IF
              ? ir::Operation(ops::host::If{known, {region(0), region(1)}})
              : ops::host::While{known, {.body = region(1), .carried = known.results.size(), .condition = region(0)}},
          call.inputs + variables + captures, call.outputs + variables};
}

std::vector<Value> Tracer::trace(const Body& body, const Symbols& inputs, const Symbols& outputs, ir::Graph& graph,
                                 ir::Operands given, std::vector<ir::FileNode>* nodes) const {
  std::unordered_map<const Symbol*, Value> values;
  const auto assign = [&](const Symbols& symbols, const std::vector<Value>& results) {
    // Backwards, so that a variable which a call names as its output ends as that, whatever its regions did to it.
    for (size_t position = symbols.size(); position-- > 0;) values[symbols[position]] = results[position];
  };
  const auto value_of = [&](const Symbol& symbol) {
    Value& value = values[&symbol];
    if (!value) {
      graph.set_label(symbol.name);
      value = constants_.at(&symbol).add_to(graph);
    }
    return value;
  };
  assign(inputs, {given.begin(), given.end()});
  for (const Call& call : body.calls) {
    if (signature_of(call.op).family == Family::constant) continue;
    const auto control = controls_.find(&call);
    const bool is_control = control != controls_.end();
    const Site site{call, each_of(is_control ? control->second.inputs : call.inputs, value_of)};
    graph.set_label(call.outputs.empty() ? "" : call.output().name);
    const auto place = [&] { return describe_place(body.region, body.block, call.position, call.op); };
    with_context(place, [&] {
      if (is_control) return assign(control->second.outputs, graph.add(control->second.host_op, site.values).values());
      check_zero_points(site);
      assign(call.outputs, lower(with_range_checks(site, place)));
    });
    if (nodes == nullptr || call.outputs.empty()) continue;
    nodes->push_back({*call.op.name(), call.output().name, named(call.inputs, site.values),
                      named(call.outputs, each_of(call.outputs, value_of))});
  }
  return each_of(outputs, value_of);
}

}  // namespace weft::tosa
