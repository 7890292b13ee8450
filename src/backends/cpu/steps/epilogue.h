// The finishes that can run in registers: one chain of operations from the sums to the result.
#pragma once

#include <optional>

#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/step.h"

namespace weft::cpu {

struct PassagePlan {
  static constexpr size_t max_stages = 24;
  struct Stage {
    Passage::Stage stage;
    int operand = -1;    // Of the formula.
    int32_t number = 0;  // Its bits, if there is no operand.
  };

  std::vector<Stage> stages{};
  DataType type = float32;
};

// Nothing if the formula is no such chain, or if an operand's elements are apart along the loop `column`.
std::optional<PassagePlan> plan_passage(const Formula& formula, int sums_operand, int column);

}  // namespace weft::cpu
