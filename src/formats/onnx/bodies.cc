#include "formats/onnx/bodies.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/sequence.h"
#include "formats/onnx/tracer.h"
#include "ir/build.h"

namespace weft::onnx {
namespace {

class Body final : public ir::Source {
 public:
  Body(Bodies& bodies, Step step, ir::Operands varying, ir::Operands shared, size_t output_count)
      : bodies_(bodies), step_(std::move(step)), varying_(varying.size()), outputs_(output_count) {
    const auto add_input = [&](Value value) { inputs_.push_back({std::to_string(inputs_.size()), value.type()}); };
    std::ranges::for_each(varying, add_input);
    for (const Value value : shared) {
      Shared& kept = shared_.emplace_back();
      if (Bodies::is_passed(value)) {
        kept = inputs_.size();
        add_input(value);
      } else if (value) {
        kept = value.as<ir::Literal>()->data;
      }
    }
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }

  std::vector<Value> trace(ir::Graph& graph) const override {
    graph.set_label(step_.node->label());
    std::vector<Value> shared;
    for (const Shared& kept : shared_) {
      Value& value = shared.emplace_back();
      if (const auto* position = std::get_if<size_t>(&kept)) value = graph.inputs()[*position];
      if (const auto* constant = std::get_if<Constant>(&kept)) value = literal(graph, *constant);
    }
    Tracer tracer(graph, bodies_);
    std::vector<Value> results = step_.trace(tracer, std::span(graph.inputs()).first(varying_), shared);
    if (std::ranges::any_of(results, is_sequence))
      fail(ErrorKind::unsupported, "a step gives a sequence, but may give only tensors");
    return results;
  }

 private:
  using Shared = std::variant<std::monostate, size_t, Constant>;  // Absent, an input's position, or a constant.

  Bodies& bodies_;
  Step step_;
  size_t varying_;
  std::vector<Shared> shared_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace

bool Bodies::is_passed(Value shared) { return shared && shared.as<ir::Literal>() == nullptr; }

const ir::Source& Bodies::find(const Step& step, ir::Operands varying, ir::Operands shared, size_t output_count) {
  std::vector<int64_t> signature;
  for (const Value value : varying) signature.push_back(static_cast<int64_t>(value.type()));
  for (const Value value : shared) {
    signature.push_back(value ? static_cast<int64_t>(value.type()) : -1);
    signature.push_back(value && !is_passed(value) ? static_cast<int64_t>(value.as<ir::Literal>()->data.id()) : -1);
  }
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<const ir::Source>& body = bodies_[{step.node, step.variant, std::move(signature)}];
  if (!body) body = std::make_unique<Body>(*this, step, varying, shared, output_count);
  return *body;
}

}  // namespace weft::onnx
