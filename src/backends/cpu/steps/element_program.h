// A scalar expression as a list of kernel calls, each over a whole block of elements. This is how maps are fused
// without generating code: the intermediate blocks stay in the first-level cache.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "ir/expression.h"
#include "passes/byte_tables.h"
#include "plan/place.h"

namespace weft::cpu {

// An expression and the places of its operands, which have one shape. It has no `index`: those became operands.
struct Formula {
  ir::Expression expression{};
  std::vector<plan::Place> operands{};
};

Formula make_formula(const ir::Expression& expression, std::vector<plan::Place> operands, const ir::Shape& shape);
// The formula that only reads `place`.
Formula identity_formula(const plan::Place& place);

// Slots hold blocks. The first slots are the formula's operands.
struct ElementProgram {
  struct Uniform {
    int slot = 0;
    Scalar number{};
    std::optional<ir::Dim> size{};  // Instead of `number`.
  };
  struct Table {
    int slot = 0;
    passes::ByteTable entries{};
  };
  struct KernelCall {
    ElementKernel kernel = nullptr;
    std::array<int, max_element_arguments> arguments{};  // The last is repeated.
    int result = 0;
    int buffer = 0;  // For the result. Calls share buffers where they can.
  };

  ElementProgram(const Formula& formula, const Kernels& kernels);

  std::vector<Uniform> uniforms;
  std::vector<Table> tables;
  std::vector<KernelCall> calls;
  int slots = 0;
  int buffers = 0;
  int result = 0;  // The last call's, if there is one.
  DataType type = float32;
  double cycles = 0;  // A rough cost for each element.
};

}  // namespace weft::cpu
