#include "outline.h"

#include <functional>

#include "api/state.h"
#include "base/error.h"
#include "ir/build.h"
#include "listing.h"
#include "text.h"

namespace weft::cli {
namespace {

// It keeps the model alive.
std::shared_ptr<const ir::FileSource> file_source_of(const Model& model) {
  const auto* source = dynamic_cast<const ir::FileSource*>(&*Access::state(model)->source);
  ensure(source != nullptr, "every reader can list its file's nodes");
  return {Access::state(model), source};
}

// A model with other outputs, which are chosen from each trace's listing. Its variables stay as they are.
class Proxy final : public ir::Source {
 public:
  using Choose = std::function<std::vector<ir::Value>(Listing, ir::Graph&)>;

  Proxy(const Model& model, size_t output_count, Choose choose)
      : source_(file_source_of(model)), choose_(std::move(choose)) {
    for (size_t position = 0; position < output_count; ++position) outputs_.push_back({std::to_string(position)});
  }

  const std::vector<Port>& inputs() const override { return source_->inputs(); }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::span<const Constant> variables() const override { return source_->variables(); }

  std::vector<ir::Value> trace(ir::Graph& graph) const override {
    std::vector<ir::Value> results = choose_(list(*source_, graph), graph);
    results.insert(results.end(), graph.inputs().begin() + std::ssize(inputs()), graph.inputs().end());
    return results;
  }

 private:
  std::shared_ptr<const ir::FileSource> source_;
  std::vector<Port> outputs_;
  Choose choose_;
};

Model make_proxy(const Model& model, size_t output_count, Proxy::Choose choose) {
  return make_model(std::make_unique<Proxy>(model, output_count, std::move(choose)), Access::state(model)->origin);
}

double flops_of(const ir::Node& node) {
  if (const auto* contract = node.as<ir::Contract>()) {
    double flops = 2;
    for (const ir::Dim size : contract->loops.sizes) flops *= static_cast<double>(size.example());
    return flops;
  }
  if (node.is_primitive() || node.is_host_op()) return 0;
  const int first_new = node.graph->node_count();
  const auto is_old = [&](const ir::Node& part) { return part.id < first_new; };
  const std::vector<ir::Value> results = node.operation.definition().lower(node.operation.options(), node.operands);
  double flops = 0;
  for (const ir::Node* part : ir::schedule(results, is_old)) flops += is_old(*part) ? 0 : flops_of(*part);
  return flops;
}

// Thrown past the runtime, so that it does not go on to compile the trace.
struct Traced {
  Outline outline;
};

}  // namespace

std::string to_string(const Outline::Node& node) { return ir::describe_call(escaped(node.type), node.label); }

Outline outline_of(const Context& context, const Model& model, const Arrays& inputs) {
  const auto measure = [](Listing listing, ir::Graph&) -> std::vector<ir::Value> {
    for (size_t number = 0; number < listing.parts.size(); ++number) {
      Outline::Node& node = listing.outline.nodes[number];
      for (const ir::Node* part : listing.parts[number]) node.flops += node.varies ? flops_of(*part) : 0;
    }
    throw Traced{std::move(listing.outline)};
  };
  const Model proxy = make_proxy(model, 0, measure);
  try {
    context.compile(proxy).output_descriptors(tensors_of(context, inputs));
  } catch (Traced& traced) {
    return std::move(traced.outline);
  }
  fail(ErrorKind::internal, "internal error: expected that a model is traced before it is run");
}

Model tapped(const Model& model, const Outline& outline, std::span<const int> tensors) {
  std::vector<std::pair<size_t, std::string>> taps;
  for (const int tensor : tensors) taps.emplace_back(tensor, outline.tensors[tensor].name);
  const auto choose = [taps](const Listing& listing, ir::Graph& graph) {
    std::vector<ir::Value> values;
    for (const auto& [tensor, name] : taps) {
      const bool is_reached = tensor < listing.values.size() && listing.outline.tensors[tensor].name == name;
      values.push_back(is_reached ? listing.values[tensor] : fill(graph, Scalar(), {0}));
    }
    return values;
  };
  return make_proxy(model, taps.size(), choose);
}

}  // namespace weft::cli
