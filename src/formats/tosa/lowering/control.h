// COND_IF, WHILE_LOOP and CUSTOM, as host ops.
//
// Variables, and what a region reads from around it, are passed like any other value. A region takes its own inputs,
// then the variables, then those captured values; it gives its own outputs, and then the variables.
#pragma once

#include <memory>
#include <vector>

#include "ir/source.h"
#include "weft/tosa/load.h"

namespace weft::tosa {

struct Routine {
  std::vector<ir::TensorType> results{};

  std::vector<ir::TensorType> infer(ir::Operands) const { return results; }
};

// Its operands are the condition, and what the regions take.
struct Branch : Routine {
  static const ir::Definition definition;
  std::shared_ptr<const ir::Source> then_region{};
  std::shared_ptr<const ir::Source> else_region{};

  void run(ir::Invocation& invocation) const;
};

struct Loop : Routine {
  static const ir::Definition definition;
  std::shared_ptr<const ir::Source> condition{};
  std::shared_ptr<const ir::Source> body{};

  void run(ir::Invocation& invocation) const;
};

struct Callback : Routine {
  static const ir::Definition definition;
  kind::Custom attributes{};
  std::function<void(const CustomCall&)> function{};

  void run(ir::Invocation& invocation) const;
};

}  // namespace weft::tosa
