#include "formats/onnx/made_up_answers.h"

#include <algorithm>
#include <bit>

#include "base/constant.h"
#include "base/error.h"

namespace weft::onnx {
namespace {

// Runs a host op on a few zeros, which shows the types and ranks of its results.
class DryRun final : public ir::Invocation {
 public:
  explicit DryRun(ir::Operands operands) {
    constexpr int64_t length = 4;  // Of every axis, so that all fit each other. A box has that many numbers.
    for (const ir::Value operand : operands) {
      const OperandDescriptor type{operand.type(), std::vector<int64_t>(operand.rank(), length)};
      const Constant& zeros = data_.emplace_back(type, Memory(type.byte_length()));
      operands_.push_back({&zeros.descriptor(), zeros.bytes().data()});
    }
  }

  std::span<const TensorView> operands() const override { return operands_; }
  std::vector<HostTensor>& results() override { return results_; }
  Workspace& workspace() override { return workspace_; }
  void run_in_place(const ir::Source&, std::span<const TensorView>, std::vector<HostTensor>&,
                    std::span<const ir::SharedPort>) override {
    fail(ErrorKind::invalid_state, "its results are known only in a run");
  }
  uint64_t& steps() override { return steps_; }

 private:
  std::vector<Constant> data_;
  std::vector<TensorView> operands_;
  std::vector<HostTensor> results_;
  Workspace workspace_;
  uint64_t steps_ = 0;
};

}  // namespace

std::vector<ir::Dim> MadeUpAnswers::observe(ir::Value value) {
  const int64_t whole = value.type() == boolean ? 0 : 1;
  std::vector<ir::Dim> elements(product(value.shape()).force());
  for (ir::Dim& element : elements)
    element = tape_.parameter(is_float(value.type()) ? std::bit_cast<int64_t>(1.0) : whole);
  return elements;
}

std::vector<ir::TensorType> MadeUpAnswers::discover(int, const ir::Operation& host_op, ir::Operands operands) {
  DryRun run(operands);
  host_op.definition().run(host_op.options(), run);
  std::vector<ir::TensorType> types;
  for (const HostTensor& result : run.results()) {
    ir::Shape shape;
    for (const int64_t size : result.descriptor().shape) shape.push_back(tape_.parameter(std::max<int64_t>(size, 1)));
    types.push_back({result.descriptor().data_type, std::move(shape)});
  }
  return types;
}

}  // namespace weft::onnx
