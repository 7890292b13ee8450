// What lies behind rustnn's handles. Each shares what it depends on, so they may be destroyed in any order.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rustnn/rustnn.h"
#include "weft/graph_builder.h"

struct RustnnOperandDescriptor {
  // The ABI leaves a shape unchecked until it is used.
  weft::OperandDescriptor checked() const;

  weft::DataType data_type;
  std::vector<uint64_t> shape;
};

struct RustnnTensorDescriptor {
  RustnnOperandDescriptor operand;
  weft::TensorUsage usage;
};

struct RustnnContext {
  weft::Context context;
};

struct RustnnTensor {
  weft::Tensor tensor;
};

namespace weft::rustnn {

using DeclaredInputs = std::map<std::string, OperandDescriptor, std::less<>>;

}  // namespace weft::rustnn

struct RustnnGraph {
  weft::Graph graph;
  // Those on which no output depends. WebNN drops them, but rustnn's callers bind them.
  weft::rustnn::DeclaredInputs unused_inputs;
};

struct RustnnOperand {
  weft::Operand operand;
  uint64_t builder_id;
  uint64_t number;  // Among its builder's operands.
};

struct RustnnGraphBuilder {
  RustnnGraphBuilder(const weft::Context& context, bool compiles);

  std::unique_ptr<RustnnOperand> make_handle(weft::Operand operand);
  // Refuses another builder's operand.
  const weft::Operand& own(const RustnnOperand& handle) const;

  weft::GraphBuilder builder;
  bool compiles;
  uint64_t id;  // Unlike its address, never reused.
  uint64_t operand_count = 0;
  weft::rustnn::DeclaredInputs inputs;
};
