#include "formats/onnx/body.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/vectors.h"
#include "formats/onnx/made_up_answers.h"
#include "formats/onnx/sequence.h"
#include "ir/build.h"

namespace weft::onnx {

Port port_for(Value value, bool keeps_shape) {
  Port port{"", value.type()};
  if (!keeps_shape) return port;
  port.shape.emplace();
  for (const Dim size : value.shape()) port.shape->push_back(size.is_static() ? size.example() : Dimension::free(""));
  return port;
}

Captures::Captures(Tracer& tracer, ir::Operands values, std::vector<Value>& operands) {
  std::vector<Value> constants;
  const auto pass = [&](Value value) {
    ports_.push_back(port_for(value));
    operands.push_back(value);
  };
  const auto capture = [&](Value value) -> Capture {
    const Capture next{Capture::Kind::tensor, ports_.size(), value.type()};
    if (is_sequence(value)) {
      const auto [bytes, entries] = Sequence::of(value).as_list(tracer.graph());
      pass(bytes);
      pass(entries);
      return {Capture::Kind::list, next.position, next.type};
    }
    const Value exact = tracer.precision().unrounded(value);
    if (!is_portable(exact)) return pass(exact), next;
    constants.push_back(exact);
    return {Capture::Kind::constant, constants.size() - 1, next.type};
  };
  std::unordered_map<Value, Capture> known{{Value(), Capture()}};
  for (const Value value : joined({values.begin(), values.end()}, std::vector{tracer.entropy()})) {
    const auto [entry, is_new] = known.try_emplace(value);
    if (is_new) entry->second = capture(value);
    captures_.push_back(entry->second);
  }
  constants_ = ir::extract(constants);
  ir::Tape::blame(tracer.graph().label());
}

std::vector<Value> Captures::restore(Tracer& tracer, ir::Operands given) const {
  const std::vector<Value> constants = copy_into(tracer.graph(), constants_.graph->outputs());
  std::vector<Value> values;
  for (const auto& [kind, position, type] : captures_) {
    Value& value = values.emplace_back();
    if (kind == Capture::Kind::list) {
      value = Sequence{type, {}, {given[position], given[position + 1]}}.add_to(tracer.graph());
    } else if (kind != Capture::Kind::absent) {
      value = tracer.precision().rounded(kind == Capture::Kind::constant ? constants[position] : given[position], type);
    }
  }
  tracer.set_entropy(values.back());
  values.pop_back();
  return values;
}

Body::Body(Step step, std::vector<Port> varying, std::shared_ptr<const Captures> shared, size_t output_count)
    : step_(std::move(step)),
      shared_(std::move(shared)),
      inputs_(joined(std::move(varying), shared_->ports())),
      outputs_(output_count) {
  for (size_t position = 0; position < inputs_.size(); ++position) inputs_[position].name = std::to_string(position);
}

std::vector<Value> Body::trace(ir::Graph& graph, ir::Operands given) const {
  Tracer tracer(graph, Tracer::Place::body);
  return trace(tracer, given);
}

std::vector<Value> Body::trace(Tracer& tracer, ir::Operands given) const {
  const size_t varying = given.size() - shared_->ports().size();
  const std::vector<Value> shared = shared_->restore(tracer, given.subspan(varying));
  tracer.graph().set_label(step_.node->label());
  std::vector<Value> results = step_.trace(tracer, given.first(varying), shared);
  if (std::ranges::any_of(results, is_sequence))
    fail(ErrorKind::unsupported, "a step gives a sequence, but may give only tensors");
  return results;
}

std::optional<std::vector<Port>> Body::foresee(std::span<const TensorView> inputs) const try {
  ir::Tape tape(ir::Tape::Mode::provisional);
  MadeUpAnswers oracle(tape);
  ir::Graph graph;
  graph.set_oracle(&oracle);
  std::vector<Value> given;
  for (const TensorView input : inputs) {
    const auto& [type, shape] = *input.descriptor;
    given.push_back(input.data != nullptr
                        ? literal(graph, Constant::copy_of(*input.descriptor, input.elements<std::byte>()))
                        : graph.add_input({type, {shape.begin(), shape.end()}}));
  }
  Tracer tracer(graph, Tracer::Place::body);
  std::vector<std::string> findings;
  tracer.check_support_into(findings);
  std::vector<Port> ports;
  for (const Value result : trace(tracer, given)) ports.push_back(port_for(result));
  return findings.empty() ? std::optional(std::move(ports)) : std::nullopt;
} catch (const Error& error) {
  if (!is_verdict(error)) throw;
  return std::nullopt;
}

}  // namespace weft::onnx
