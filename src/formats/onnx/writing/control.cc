#include "formats/onnx/writing/control.h"

#include <algorithm>

#include "base/error.h"
#include "ops/host/control.h"

namespace weft::onnx {
namespace {

std::vector<OperandDescriptor> types_of(const ir::Node& node) {
  std::vector<OperandDescriptor> types;
  for (const auto& [element, shape] : node.results) types.push_back({carried_as(element), ir::Sizes()(shape)});
  return types;
}

// A condition has one element, but may have any rank.
Tensor as_scalar(Emitter& out, Tensor condition) { return out.node("Reshape", {condition, out.integers({})}); }

Tensors write_branch(Emitter& out, const ir::Node& node, const ops::host::If& branch, WriteRegion write_region) {
  const Tensors inputs = out.tensors(std::span(node.operands).subspan(1));
  const auto graph_of = [&](const ir::Source& region) {
    return out.subgraph({}, types_of(node), [&](const Tensors&) { return write_region(region, inputs); });
  };
  const Tensor condition = as_scalar(out, out.tensor(node.operands[0]));
  return out.node(node.results.size(), "If", {condition},
                  {{"then_branch", graph_of(*branch.then_body)}, {"else_branch", graph_of(*branch.else_body)}});
}

// A Loop is given its first condition, and its body computes the next. So the condition's region is written twice.
Tensors write_loop(Emitter& out, const ir::Node& node, const ops::host::While& loop, WriteRegion write_region) {
  const Tensors operands = out.tensors(node.operands);
  const auto captures = operands.begin() + std::ssize(node.results);
  const auto run = [&](const ir::Source& region, Tensors state) {
    state.insert(state.end(), captures, operands.end());
    return write_region(region, state);
  };
  // The condition, and then the state, whose last values are the variables as the condition leaves them.
  const auto tested = [&](Tensors state) {
    const Tensors verdict = run(*loop.condition, state);
    std::copy(verdict.rbegin(), verdict.rend() - 1, state.rbegin());
    state.insert(state.begin(), as_scalar(out, verdict[0]));
    return state;
  };
  Tensors inputs = tested({operands.begin(), captures});
  inputs.insert(inputs.begin(), Tensor());  // No trip count.

  std::vector<OperandDescriptor> gives = types_of(node);
  gives.insert(gives.begin(), OperandDescriptor{boolean});
  std::vector<OperandDescriptor> takes = gives;
  takes.insert(takes.begin(), OperandDescriptor{int64});
  const Subgraph body = out.subgraph(
      takes, gives, [&](const Tensors& given) { return tested(run(*loop.body, {given.begin() + 2, given.end()})); });
  return out.node(node.results.size(), "Loop", std::move(inputs), {{"body", body}});
}

}  // namespace

Tensors write_host_op(Emitter& out, const ir::Node& node, WriteRegion write_region) {
  if (const auto* branch = node.as<ops::host::If>()) return write_branch(out, node, *branch, write_region);
  if (const auto* loop = node.as<ops::host::While>()) return write_loop(out, node, *loop, write_region);
  const auto* custom = node.as<ops::host::Custom>();
  if (custom == nullptr) fail(ErrorKind::unsupported, "weft does not write {} as ONNX", node.name());
  fail(ErrorKind::unsupported, "only its program knows the custom operator {} of the domain {}", quote(custom->name),
       quote(custom->domain));
}

}  // namespace weft::onnx
