#include "file_source.h"

#include <algorithm>
#include <unordered_map>

#include "api/state.h"
#include "base/error.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/reader.h"
#include "formats/tosa/signatures.h"
#include "formats/tosa/tracer.h"

namespace weft::cli {
namespace {

Constant data_of(const tosa::Symbol& symbol) {
  const OperandDescriptor descriptor{tosa::data_type(symbol.type), symbol.shape};
  if (symbol.type != tosa::DType::int48)
    return Constant::copy_of(descriptor, symbol.data.first(descriptor.byte_length()));
  Memory widened(descriptor.byte_length());
  for (int64_t index = 0; index < symbol.count; ++index) symbol.element(index).store(widened.data(), index);
  return {descriptor, std::move(widened)};
}

bool computes(const tosa::Call& call) { return signature_of(call.op).family != tosa::Family::constant; }

// TOSA's tracer gives whichever tensors it is asked for, so it is asked for all of them.
class ListedTosa final : public ir::FileSource {
 public:
  ListedTosa(Model model, const tosa::Network& network)
      : model_(std::move(model)), network_(network), tracer_(network, {}, data_of) {}

  const std::vector<Port>& inputs() const override { return model_.inputs(); }
  const std::vector<Port>& outputs() const override { return model_.outputs(); }
  std::span<const Constant> variables() const override { return Access::state(model_)->source->variables(); }

  std::vector<ir::Value> trace(ir::Graph& graph, std::vector<ir::FileNode>* nodes) const override {
    const tosa::Body& body = network_.bodies.front();
    tosa::Symbols takes = body.inputs;
    takes.insert(takes.end(), network_.variables.begin(), network_.variables.end());
    tosa::Symbols all = takes;
    all.insert(all.end(), body.outputs.begin(), body.outputs.end());
    for (const tosa::Call& call : body.calls) all.insert(all.end(), call.outputs.begin(), call.outputs.end());
    const std::vector<ir::Value> traced = tracer_.trace(body, takes, all, graph);

    std::unordered_map<const tosa::Symbol*, ir::Value> last;
    for (size_t position = 0; position < all.size(); ++position) last[all[position]] = traced[position];
    // A variable has its first value until a call writes it.
    std::unordered_map<const tosa::Symbol*, ir::Value> current = last;
    for (size_t position = 0; position < takes.size(); ++position) current[takes[position]] = graph.inputs()[position];
    for (const tosa::Call& call : body.calls) {
      if (nodes == nullptr || call.outputs.empty() || !computes(call)) continue;
      ir::FileNode& node = nodes->emplace_back(ir::FileNode{*call.op.name(), call.output().name, {}, {}});
      for (const tosa::Symbol* input : call.inputs) node.inputs.push_back({input->name, current.at(input)});
      for (const tosa::Symbol* output : call.outputs)
        node.results.push_back({output->name, current[output] = last[output]});
    }

    std::vector<ir::Value> results;
    for (const Port& port : outputs())
      results.push_back(last.at(*std::ranges::find(body.outputs, port.name, &tosa::Symbol::name)));
    for (const tosa::Symbol* variable : network_.variables) results.push_back(last.at(variable));
    return results;
  }

 private:
  Model model_;
  const tosa::Network& network_;
  tosa::Tracer tracer_;
};

}  // namespace

std::shared_ptr<const ir::FileSource> file_source_of(const Model& model) {
  const ir::Source& source = *Access::state(model)->source;
  if (const auto* listing = dynamic_cast<const ir::FileSource*>(&source)) return {Access::state(model), listing};
  const tosa::Network* network = tosa::network_of(source);
  ensure(network != nullptr, "every reader can list its file's nodes");
  return std::make_shared<ListedTosa>(model, *network);
}

}  // namespace weft::cli
