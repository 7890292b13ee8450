// What lies behind GraphBuilder and Operand. Each call is tried on a scratch graph, whose dynamic sizes are made up,
// and recorded if it passes.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "api/recording.h"
#include "api/state.h"
#include "ir/tape.h"
#include "weft/descriptor.h"
#include "weft/graph_builder.h"

namespace weft {

struct Operand::State {
  std::weak_ptr<GraphBuilder::State> builder;
  Slot slot;
  DataType data_type;
  Dimensions shape;
};

class [[gnu::visibility("hidden")]] GraphBuilder::State : public std::enable_shared_from_this<State> {
 public:
  State(Context context, const Limits& limits);

  // The models that it builds from now on count their memory against `budget`.
  void share(std::shared_ptr<Budget> budget) { budget_ = std::move(budget); }

  // Throws once the graph is built or the context is destroyed.
  void check_open() const;
  const Context& context() const { return context_; }

  Operand add_input(const std::string& name, const InputDescriptor& descriptor);
  Operand add_constant(const Constant& data, const std::string& name = {});
  // The tensor must stay until the graph is built.
  Operand add_constant(const Tensor& tensor);
  // `operands` are in the order of the signature.
  std::vector<Operand> add(const ops::Definition& definition, Recipe recipe, const std::vector<Operand>& operands,
                           const std::string& label);
  std::vector<Operand> add(const ir::Operation& operation, const std::vector<Operand>& operands,
                           const std::string& label);

  // What a file calls the results of the last call.
  void name_results(std::vector<std::string> names) { pending_->calls.back().names = std::move(names); }

  // Whether it is neither an input nor a constant.
  bool is_computed(const Operand& operand) const;

  Record record_for(const std::vector<NamedOperand>& outputs, Keep keep) const;
  Model model(const std::vector<NamedOperand>& outputs, Keep keep = Keep::nothing_more) const;
  // Ends the builder's use, once its graph is built.
  void close() { pending_.reset(); }

 private:
  struct DynamicSize {
    Dimension dimension;
    ir::Dim size;
  };

  struct Pending {
    ir::Tape tape{ir::Tape::Mode::provisional};
    ir::Graph graph;
    std::vector<RecordedCall> calls;
    std::vector<std::vector<ir::Value>> results;  // Of each call.
    std::set<std::string> input_names;
    std::map<std::string, DynamicSize> dynamic_sizes;
    std::map<int, std::string> size_names;   // By slot on the tape.
    std::map<int, Tensor> constant_tensors;  // By call.
  };

  Slot slot_of(const Operand& operand, std::string_view name) const;
  ir::Dim declare(const Dimension& dimension);
  Dimension describe(ir::Dim size);
  std::vector<Operand> record(RecordedCall call, std::vector<ir::Value> results);

  Context context_;
  std::shared_ptr<Budget> budget_;
  std::unique_ptr<Pending> pending_;  // Until the graph is built.
};

// A builder whose context will compile nothing, with the budget that is in force.
GraphBuilder make_recorder();

// WebNN allows an operand fewer types and shapes than the IR does. Throws unless the type is WebNN's or has 4 bits, the
// rank is within the limit, and the fixed sizes and their product are from 1 to 2^31 - 1.
void check_webnn_limits(DataType type, const std::vector<Dimension>& shape);

}  // namespace weft
