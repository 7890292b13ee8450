// What the CPU engine compiles a graph to: storages, and a flat list of steps that read and write them.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/steps/step.h"
#include "base/constant.h"

namespace weft::cpu {

struct Storage {
  enum class Kind : uint8_t { input, output, arena, constant };

  Kind kind = Kind::arena;
  int position = 0;                // Of an input or output.
  ir::Dim bytes = 0;               // Of all but a constant.
  std::optional<Constant> data{};  // Of a constant that some step reads.
  // The steps that use it. The first is above the last if there are none.
  int first_step = 0;
  int last_step = -1;
};

struct Plan {
  const Kernels* kernels = nullptr;
  std::vector<Storage> storages{};
  std::vector<Step> steps{};
  bool takes_micro_batches = false;
  bool tiles_depth_first = false;
};

}  // namespace weft::cpu
