// Finding the parts of an expression for which there is one kernel.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "ir/expression.h"

namespace weft::cpu {

struct Idiom {
  ElementKernel kernel = nullptr;  // Null if the instruction is inside a later idiom, and so needs no call.
  std::vector<int> arguments{};    // Instructions, or `zero`.

  static constexpr int zero = -1;  // Of int64.
};

// For each instruction, the idiom that it ends or lies inside, if any.
std::vector<std::optional<Idiom>> find_idioms(const ir::Expression& expression, const Kernels& kernels);

}  // namespace weft::cpu
