#include "formats/onnx/support_check.h"

#include <algorithm>
#include <bit>

#include "formats/onnx/loops.h"
#include "formats/onnx/tracer.h"
#include "ir/build.h"
#include "ir/host_op.h"
#include "ir/tape.h"

namespace weft::onnx {
namespace {

// Runs a host op on a few zeros, which shows the types and ranks of its results.
class DryRun final : public ir::Invocation {
 public:
  explicit DryRun(ir::Operands operands) {
    constexpr int64_t length = 4;  // Of every axis, so that all fit each other. A box has that many numbers.
    for (const Value operand : operands) {
      const OperandDescriptor type{operand.type(), std::vector<int64_t>(operand.rank(), length)};
      const Constant& zeros = data_.emplace_back(type, Memory(type.byte_length()));
      operands_.push_back({&zeros.descriptor(), zeros.bytes().data()});
    }
  }

  std::span<const TensorView> operands() const override { return operands_; }
  std::vector<HostTensor>& results() override { return results_; }
  Workspace& workspace() override { return workspace_; }
  void run(const ir::Source&, std::span<const TensorView>, std::vector<HostTensor>&) override {
    fail(ErrorKind::invalid_state, "its results are known only in a run");
  }

 private:
  std::vector<Constant> data_;
  std::vector<TensorView> operands_;
  std::vector<HostTensor> results_;
  Workspace workspace_;
};

class MadeUpAnswers final : public ir::Oracle {
 public:
  explicit MadeUpAnswers(ir::Tape& tape) : tape_(tape) {}

  std::vector<Dim> observe(Value value) override {
    const int64_t whole = value.type() == boolean ? 0 : 1;
    std::vector<Dim> elements(product(value.shape()).force());
    for (Dim& element : elements)
      element = tape_.parameter(is_float(value.type()) ? std::bit_cast<int64_t>(1.0) : whole);
    return elements;
  }

  std::vector<ir::TensorType> discover(int, const ir::Operation& host_op, ir::Operands operands) override {
    DryRun run(operands);
    host_op.definition().run(host_op.options(), run);
    std::vector<ir::TensorType> types;
    for (const HostTensor& result : run.results()) {
      Shape shape;
      for (const int64_t size : result.descriptor().shape) shape.push_back(tape_.parameter(std::max<int64_t>(size, 1)));
      types.push_back({result.descriptor().data_type, std::move(shape)});
    }
    return types;
  }

 private:
  ir::Tape& tape_;
};

void check_support_at(int64_t dynamic_size, const Network& network, std::vector<std::string>& findings) {
  ir::Tape tape(ir::Tape::Mode::provisional);
  MadeUpAnswers oracle(tape);
  ir::Graph graph;
  graph.set_oracle(&oracle);
  std::vector<Value> inputs;
  for (const Port& port : network.inputs) {
    Value& input = inputs.emplace_back();
    if (!port.shape) continue;  // A made-up rank could make up faults.
    Shape shape;
    for (const Dimension& each : *port.shape)
      shape.push_back(each.size ? Dim(*each.size) : tape.parameter(dynamic_size));
    input = graph.add_input({port.data_type, std::move(shape)});
  }
  Bodies bodies;
  Tracer tracer(graph, bodies, fill(graph, Scalar::from_integer(uint64, 0), {2}));
  tracer.check_support_into(findings);
  tracer.explore(network, inputs);
}

}  // namespace

// 1 broadcasts with anything, but leaves no room for a window, as over a stretch of sound.
void check_support(const Network& network, std::vector<std::string>& findings) {
  for (const int64_t dynamic_size : {1, 256}) check_support_at(dynamic_size, network, findings);
}

}  // namespace weft::onnx
