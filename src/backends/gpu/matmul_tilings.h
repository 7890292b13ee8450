// Chooses a matmul's tiling, and how many groups share its terms, from an estimate of its time.
#pragma once

#include <array>
#include <optional>

#include "backends/gpu/tiling.h"

namespace weft::gpu {

struct MatmulShape {
  int64_t batch = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  DataType type = float32;  // Of the tiles. A narrow float goes to tensor cores.
  std::array<Loading, 2> loadings{};
  bool can_split = false;
};

// The estimate is a weighted sum of these counts. `make gpu-bundle` fits the weights.
using Costs = std::array<double, 12>;

struct MatmulChoice {
  Tiling tiling;
  int splits = 1;
  int64_t groups = 0;
  int groups_per_unit = 1;  // That fit at once.
  int shared_bytes = 0;
  Costs costs{};
  double microseconds = 0;
};

// Nothing if no tiling fits the device.
std::optional<MatmulChoice> choose_tiling(const MatmulShape& shape, const Traits& traits);

}  // namespace weft::gpu
