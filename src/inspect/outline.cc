#include "inspect/outline.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <unordered_map>

#include "api/state.h"
#include "base/error.h"
#include "formats/onnx/sequence.h"
#include "ir/build.h"
#include "ir/source.h"
#include "ops/host/control.h"
#include "ops/recurrent.h"

namespace weft::inspect {
namespace {

// One trace of a model, joined to the nodes and names of its file.
struct Listing {
  Outline outline;                                  // Without FLOPs.
  std::vector<ir::Value> values;                    // Of each tensor.
  std::vector<std::vector<const ir::Node*>> parts;  // What each node became.
};

class Lister {
 public:
  explicit Lister(const ir::Graph& graph) : claimed_(graph.node_count()) {}

  // A tensor that no node has made is an input or a constant.
  int tensor_for(ir::NamedValue named) {
    const auto found = tensors_.find(named.value);
    if (found == tensors_.end()) return add_tensor(named, Outline::no_node);
    // A node that changes nothing gives its input's value a second name.
    for (const int tensor : found->second | std::views::reverse) {
      if (listing_.outline.tensors[tensor].name == named.name) return tensor;
    }
    return found->second.front();
  }

  void add_node(const ir::FileNode& listed) {
    Outline::Node node{std::string(listed.type), std::string(listed.label)};
    for (const ir::NamedValue input : listed.inputs) {
      if (!onnx::is_sequence(input.value)) node.inputs.push_back(tensor_for(input));
    }
    std::vector<ir::Value> results;
    for (const ir::NamedValue result : listed.results) results.push_back(result.value);
    add_unnamed_inputs(results, node);
    for (const ir::Node* part : listing_.parts.emplace_back(claim(results))) add_unnamed_inputs(part->operands, node);
    for (const ir::NamedValue result : listed.results) {
      if (onnx::is_sequence(result.value)) continue;
      node.results.push_back(add_tensor(result, static_cast<int>(listing_.outline.nodes.size())));
      node.varies = node.varies || listing_.outline.tensors.back().varies;
    }
    listing_.outline.nodes.push_back(std::move(node));
  }

  Listing finish(std::vector<int> outputs) && {
    listing_.outline.outputs = std::move(outputs);
    return std::move(listing_);
  }

 private:
  int add_tensor(ir::NamedValue named, int maker) {
    const auto [name, value] = named;
    OperandDescriptor descriptor{value.type()};
    for (const ir::Dim size : value.shape()) descriptor.shape.push_back(size.example());
    listing_.outline.tensors.push_back({std::string(name), std::move(descriptor), maker, value.depends_on_data()});
    listing_.values.push_back(value);
    return tensors_[value].emplace_back(static_cast<int>(listing_.values.size()) - 1);
  }

  // The nodes of the graph behind `results` that no earlier node of the file has.
  std::vector<const ir::Node*> claim(ir::Operands results) {
    const auto is_claimed = [&](const ir::Node& part) -> bool { return claimed_[part.id]; };
    std::vector<const ir::Node*> parts = ir::schedule(results, is_claimed);
    std::erase_if(parts, [&](const ir::Node* part) { return is_claimed(*part); });
    for (const ir::Node* part : parts) claimed_[part->id] = true;
    return parts;
  }

  // What a node reads through a branch, a body or a sequence.
  void add_unnamed_inputs(ir::Operands read, Outline::Node& node) const {
    for (const ir::Value value : read) {
      const auto found = tensors_.find(value);
      if (found == tensors_.end() || !value.depends_on_data()) continue;
      const auto has_value = [&](int input) { return listing_.values[input] == value; };
      if (std::ranges::none_of(node.inputs, has_value)) node.inputs.push_back(found->second.back());
    }
  }

  std::vector<bool> claimed_;  // By the ids of the graph's nodes.
  std::unordered_map<ir::Value, std::vector<int>> tensors_;
  Listing listing_;
};

// `graph` has the source's inputs, `given`, and nothing else.
Listing list(const ir::FileSource& source, ir::Graph& graph, ir::Operands given) {
  std::vector<ir::FileNode> nodes;
  const std::vector<ir::Value> results = source.trace(graph, given, &nodes);
  Lister lister(graph);
  auto input = given.begin();
  for (const Port& port : source.inputs()) lister.tensor_for({port.name, *input++});
  for (const ir::FileNode& node : nodes) lister.add_node(node);
  std::vector<int> outputs;
  for (const Port& port : source.outputs()) outputs.push_back(lister.tensor_for({port.name, results[outputs.size()]}));
  return std::move(lister).finish(std::move(outputs));
}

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
  bool draws_random_numbers() const override { return source_->draws_random_numbers(); }

  std::vector<ir::Value> trace(ir::Graph& graph, ir::Operands given) const override {
    std::vector<ir::Value> read(given.begin(), given.end());
    // With the run's number for both words of entropy, every node draws as if it had a seed.
    if (draws_random_numbers()) read.back() = broadcast(take(read.back(), 0, 0), read.back().shape());
    std::vector<ir::Value> results = choose_(list(*source_, graph, read), graph);
    std::ranges::copy(given.subspan(inputs().size(), variables().size()), std::back_inserter(results));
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
  if (node.as<ops::Recurrence>() != nullptr) {
    const ir::Dim steps = node.results.back().shape[0] * node.results.back().shape[1];
    return 2.0 * steps.example() * product(node.operands[ops::Recurrence::weight].shape()).example();
  }
  if (node.is_primitive() || node.is_host_op()) return 0;
  const int first_new = node.graph->node_count();
  const auto is_old = [&](const ir::Node& part) { return part.id < first_new; };
  const std::vector<ir::Value> results = node.operation.definition().lower(node.operation.options(), node.operands);
  double flops = 0;
  for (const ir::Node* part : ir::schedule(results, is_old)) flops += is_old(*part) ? 0 : flops_of(*part);
  return flops;
}

bool runs_bodies(const ir::Node* node) {
  using namespace ops::host;
  return node->as<CountedLoop>() || node->as<Scan>() || node->as<While>() || node->as<If>();
}

// How many steps a loop takes, and what each does, shows only in a run.
void add_flops_of_bodies(const Context& context, const Model& model, const Arrays& inputs, Outline& outline) {
  const Context cpu({"cpu", context.threads()});
  const Graph graph = cpu.compile(model);
  const std::vector<NamedTensor> given = tensors_of(cpu, inputs);
  std::vector<NamedTensor> outputs;
  for (const OperandDescriptor& descriptor : graph.output_descriptors(given))
    outputs.push_back({graph.outputs()[outputs.size()].name, cpu.create_tensor(descriptor)});
  std::unordered_map<std::string, double> flops;
  for (const StepProfile& step : start_run(cpu, graph, given, outputs)->profile())
    flops[step.within] += step.operations;
  flops.erase("");
  for (Outline::Node& node : outline.nodes) node.flops += std::exchange(flops[node.label], 0);
}

}  // namespace

std::vector<NamedTensor> tensors_of(const Context& context, const Arrays& arrays) {
  std::vector<NamedTensor> tensors;
  for (const auto& [name, array] : arrays) {
    tensors.push_back({name, context.create_tensor(array.descriptor(), {.writable = true})});
    context.write_tensor(tensors.back().tensor, array.bytes());
  }
  return tensors;
}

Outline outline_of(const Context& context, const Model& model, const Arrays& inputs) {
  Outline outline;
  bool has_bodies = false;
  const auto measure = [&](Listing listing, ir::Graph&) {
    outline = std::move(listing.outline);
    for (size_t number = 0; number < listing.parts.size(); ++number) {
      Outline::Node& node = outline.nodes[number];
      for (const ir::Node* part : listing.parts[number]) node.flops += node.varies ? flops_of(*part) : 0;
      has_bodies = has_bodies || std::ranges::any_of(listing.parts[number], runs_bodies);
    }
    return std::vector<ir::Value>();  // With no outputs, the trace leaves next to nothing to compile.
  };
  context.compile(make_proxy(model, 0, measure)).output_descriptors(tensors_of(context, inputs));
  if (has_bodies) add_flops_of_bodies(context, model, inputs, outline);
  return outline;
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

}  // namespace weft::inspect
