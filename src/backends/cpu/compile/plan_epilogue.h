// Dividing the map that reads a contraction into the head and the tail of its epilogue (steps/epilogue.h).
#pragma once

#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/compile/placement.h"
#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

// What the step that was chosen for a contraction can do.
struct EpilogueSupport {
  int lane = 0;  // The loop along which its vectors run.
  bool has_head = true;
  bool changes_type = false;       // Or else a tail runs on float32 sums that lie in the result.
  bool has_bfloat16_head = false;  // Under `bf16` precision, its head can read a residual of those, and store them.
};

class EpiloguePlanner {
 public:
  // `result` is either `sums` itself, or the map that alone reads them. Its other operands have places.
  EpiloguePlanner(Placement& places, ir::Value sums, ir::Value result, const Choices& choices);

  // Gives `contraction`, whose loops are sorted, its epilogue and a result that is laid out in `order`.
  void attach(Contraction& contraction, const ir::Shape& loops, const Order& order, const EpilogueSupport& support);
  // After the contraction's step: adds one for a tail that it could not take, and gives the place of `result`.
  Place finish(const Contraction& contraction);

 private:
  int take_head(Contraction& contraction, const ir::Shape& loops, const EpilogueSupport& support,
                std::vector<std::pair<int*, Place>>& head) const;
  std::string_view why_no_tail(const Contraction& contraction, const Formula& tail, size_t head_operands,
                               const EpilogueSupport& support) const;
  Formula formula_after(int instruction) const;
  bool takes_bfloat16(const EpilogueSupport& support) const;

  Placement& places_;
  PlanBuilder& builder_;
  ir::Value sums_;
  ir::Value result_;
  const Choices& choices_;
  DataType accumulator_;
  Formula formula_;
  int sums_operand_ = 0;
  std::optional<Formula> left_over_;
};

}  // namespace weft::cpu
