// The oracle of a trace that is never run, and whose tape is provisional. It shows types and ranks, and little else.
#pragma once

#include "ir/host_op.h"
#include "ir/tape.h"

namespace weft::onnx {

class MadeUpAnswers final : public ir::Oracle {
 public:
  explicit MadeUpAnswers(ir::Tape& tape) : tape_(tape) {}

  std::vector<ir::Dim> observe(ir::Value value) override;
  std::vector<ir::TensorType> discover(int id, const ir::Operation& host_op, ir::Operands operands) override;

 private:
  ir::Tape& tape_;
};

}  // namespace weft::onnx
