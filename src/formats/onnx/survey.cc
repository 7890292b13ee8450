#include "formats/onnx/survey.h"

#include <bit>

#include "formats/onnx/routines/bodies.h"
#include "formats/onnx/tracer.h"
#include "ir/build.h"
#include "ir/routine.h"
#include "ir/tape.h"

namespace weft::onnx {
namespace {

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

  std::vector<ir::TensorType> discover(int, const ir::Operation&, ir::Operands) override {
    fail(ErrorKind::invalid_state, "its sizes depend on data");
  }

 private:
  ir::Tape& tape_;
};

}  // namespace

void survey(const Network& network, std::vector<std::string>& findings) {
  ir::Tape tape(ir::Tape::Mode::provisional);
  MadeUpAnswers oracle(tape);
  ir::Graph graph;
  graph.set_oracle(&oracle);
  std::vector<Value> inputs;
  for (const Port& port : network.inputs) {
    Value& input = inputs.emplace_back();
    if (!port.shape) continue;  // A made-up rank could make up faults.
    Shape shape;
    for (const Dimension& each : *port.shape) shape.push_back(each.size ? Dim(*each.size) : tape.parameter(1));
    input = graph.add_input({port.data_type, std::move(shape)});
  }
  Bodies bodies;
  Tracer tracer(graph, bodies, fill(graph, Scalar::from_integer(uint64, 0), {2}));
  tracer.survey_into(findings);
  tracer.explore(network, inputs);
}

}  // namespace weft::onnx
