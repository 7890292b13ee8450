#include "formats/tosa/rebuilding.h"

#include <unordered_map>

#include "export/output.h"
#include "formats/tosa/elements.h"
#include "weft/tosa/builder.h"

namespace weft::tosa {
namespace {

// A file may use one name in several blocks, and several names for one variable. Here each thing has one of its own.
class Rebuilder {
 public:
  explicit Rebuilder(const Network& network) : network_(network) {
    exporter::Names regions;
    for (const Body& body : network.bodies) regions_[&body] = regions.take(regions_.empty() ? "main" : body.region);
    // The model's inputs and outputs have the first choice.
    for (const Symbol* input : network.bodies.front().inputs) name_of(*input);
    for (const Symbol* output : network.bodies.front().outputs) name_of(*output);
  }

  std::vector<std::byte> build() && {
    for (const Body& body : network_.bodies) add(body);
    return builder_.build();
  }

 private:
  const std::string& name_of(const Symbol& symbol) {
    const auto [entry, is_new] = symbols_.try_emplace(&symbol);
    if (is_new) entry->second = names_.take(symbol.name);
    return entry->second;
  }

  Declaration declare(const Symbol& symbol) {
    const bool has_data = symbol.is_constant() || (symbol.is_variable() && !symbol.data.empty());
    return {name_of(symbol),
            symbol.type,
            {symbol.shape.begin(), symbol.shape.end()},
            symbol.data.first(has_data ? stored_bytes(symbol.type, symbol.count) : 0)};
  }

  OperatorKind kind_of(const Call& call) const {
    if (call.bodies.empty()) return *call.attributes;
    const std::string& first = regions_.at(call.bodies[0]);
    const std::string& second = regions_.at(call.bodies[1]);
    if (call.op == Op::COND_IF) return kind::CondIf{first, second};
    return kind::WhileLoop{first, second};
  }

  void add(const Body& body) {
    builder_.region(regions_.at(&body));
    for (const Symbol* input : body.inputs) builder_.input(declare(*input));
    for (const Symbol* borrowed : body.borrowed) {
      if (borrowed->is_variable()) builder_.variable(declare(*borrowed));
    }
    for (const Call& call : body.calls) {
      std::vector<std::string> inputs;
      std::vector<Declaration> outputs;
      for (const Symbol* input : call.inputs) inputs.push_back(name_of(*input));
      for (const Symbol* output : call.outputs) outputs.push_back(declare(*output));
      builder_.add(kind_of(call), inputs, outputs);
    }
    for (const Symbol* output : body.outputs) builder_.output(name_of(*output));
  }

  const Network& network_;
  Builder builder_;
  exporter::Names names_;
  std::unordered_map<const Symbol*, std::string> symbols_;
  std::unordered_map<const Body*, std::string> regions_;
};

}  // namespace

std::vector<std::byte> rebuild(const Network& network) { return Rebuilder(network).build(); }

}  // namespace weft::tosa
