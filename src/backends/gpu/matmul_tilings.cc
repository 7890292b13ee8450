#include "backends/gpu/matmul_tilings.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

constexpr auto plain_tilings = std::to_array<Tiling>({
    {128, 128, 32, 64, 1, 16, 3}, {128, 128, 32, 64, 1, 32, 2}, {128, 64, 32, 64, 1, 16, 3},
    {128, 64, 32, 64, 1, 32, 2},  {128, 64, 32, 32, 1, 32, 3},  {64, 64, 32, 32, 1, 16, 3},
    {64, 64, 32, 32, 1, 32, 3},   {64, 64, 32, 64, 2, 16, 3},   {64, 64, 32, 64, 4, 16, 3},
    {128, 32, 32, 32, 1, 16, 3},  {64, 32, 16, 32, 1, 16, 3},   {64, 32, 32, 32, 2, 16, 3},
    {64, 32, 32, 32, 4, 16, 3},   {32, 32, 16, 32, 2, 16, 4},   {32, 32, 32, 32, 8, 16, 3},
    {32, 32, 16, 32, 4, 16, 4},   {128, 16, 32, 16, 1, 16, 3},  {32, 16, 32, 16, 8, 16, 4},
    {16, 16, 16, 16, 4, 16, 4},   {16, 16, 16, 16, 8, 16, 4},
});

constexpr auto tensor_core_tilings = std::to_array<Tiling>({
    {256, 128, 64, 64, 1, 64, 3}, {128, 128, 64, 64, 1, 32, 4}, {128, 128, 64, 64, 1, 64, 3},
    {128, 128, 64, 32, 1, 32, 4}, {128, 128, 64, 32, 1, 64, 3}, {128, 64, 64, 32, 1, 32, 4},
    {128, 64, 64, 32, 1, 64, 3},  {128, 64, 32, 32, 1, 64, 3},  {128, 64, 64, 32, 2, 32, 4},
    {64, 128, 32, 64, 1, 64, 3},  {64, 64, 32, 32, 1, 32, 4},   {64, 64, 32, 32, 1, 64, 4},
    {64, 64, 32, 32, 2, 64, 4},   {128, 32, 32, 32, 1, 32, 3},  {64, 32, 16, 32, 1, 32, 4},
    {64, 32, 32, 32, 4, 32, 4},   {32, 32, 16, 16, 1, 64, 5},   {32, 32, 16, 32, 4, 32, 5},
    {32, 16, 16, 16, 4, 64, 4},   {16, 16, 16, 16, 4, 64, 4},
});

// Microseconds for each of the Costs.
constexpr Costs plain_weights{1, 5e-6, 5e-6, 1e-5, 3e-5, 1e-4, 1, 0.2, 1e-5, 1.5, 2e-4, 1e-4};
constexpr Costs tensor_core_weights{1, 3e-7, 5e-6, 1e-5, 3e-5, 1e-4, 1, 0.3, 1e-6, 1.5, 2e-4, 1e-4};

class Estimator {
 public:
  Estimator(const MatmulShape& shape, const Traits& traits) : shape_(shape), traits_(traits) {}

  bool uses_tensor_cores() const { return is_narrow_float(shape_.type); }
  int64_t blocks(const Tiling& t) const {
    return shape_.batch * divide_up(shape_.rows, t.rows) * divide_up(shape_.columns, t.columns);
  }
  int64_t rounds(const Tiling& t, int splits) const {
    return divide_up(divide_up(shape_.depth, t.tile_depth()), splits);
  }

  // With as many of its stages as fit and are of use.
  std::optional<MatmulChoice> choice(Tiling tiling, int splits) const {
    if (tiling.threads() > traits_.group_size || tiling.thread_sums() > traits_.most_sums) return std::nullopt;
    const int64_t count = rounds(tiling, splits);
    const int most = shape_.loadings[0].is_copied || shape_.loadings[1].is_copied ? tiling.stages : 2;
    for (tiling.stages = static_cast<int>(std::min<int64_t>(most, count + 1)); tiling.stages >= 2; --tiling.stages) {
      const int bytes = std::max(static_cast<int>(std::min<int64_t>(tiling.stages, count)) * stage_bytes(tiling),
                                 tiling.sums_bytes());
      if (fits_in_shared(bytes, traits_)) return estimate({tiling, splits, blocks(tiling) * splits, 1, bytes});
    }
    return std::nullopt;
  }

 private:
  int stage_bytes(const Tiling& t) const {
    return Tile{shape_.type, t.rows, t.tile_depth(), shape_.loadings[0]}.bytes() +
           Tile{shape_.type, t.columns, t.tile_depth(), shape_.loadings[1]}.bytes();
  }

  int groups_per_unit(const MatmulChoice& choice) const {
    constexpr int unit_registers = 64 << 10;
    const Tiling& t = choice.tiling;
    const int by_memory = static_cast<int>(traits_.unit_shared_bytes / (choice.shared_bytes + (1 << 10)));
    const int registers = uses_tensor_cores() ? t.thread_sums() + 64 : 2 * t.thread_sums() + 32;
    return std::max(std::min(by_memory, unit_registers / (t.threads() * registers)), 1);
  }

  MatmulChoice estimate(MatmulChoice choice) const {
    const Tiling& t = choice.tiling;
    choice.groups_per_unit = groups_per_unit(choice);
    const double area = t.rows * t.columns;
    const auto count = static_cast<double>(rounds(t, choice.splits));
    const auto in_turn = static_cast<double>(divide_up(choice.groups, traits_.units));  // On the busiest unit.
    const double waves = std::ceil(in_turn / choice.groups_per_unit);
    const double terms = in_turn * count * t.tile_depth();
    const double results = static_cast<double>(shape_.batch * shape_.rows * shape_.columns) / traits_.units;
    choice.costs = {
        1,                                                       // The launch.
        terms * area,                                            // Multiply-adds.
        terms * (area / t.warp_rows + area / t.warp_columns),    // Reads of shared memory.
        terms * (t.rows + t.columns),                            // Loads into it.
        in_turn * area * t.slices,                               // Sums that meet there.
        results,                                                 // The epilogue.
        waves,                                                   // Waits for the first tile, and the last store.
        waves * count / (t.stages - 1),                          // Waits for the other tiles.
        waves * count * t.warp_rows * t.warp_columns * t.depth,  // One warp's own work.
        choice.splits > 1 ? 1.0 : 0.0,                           // The launch that joins,
        choice.splits > 1 ? results * choice.splits : 0.0,       // and its partials.
        in_turn * count * t.threads(),                           // Barriers, and the arithmetic of addresses.
    };
    const Costs& weights = uses_tensor_cores() ? tensor_core_weights : plain_weights;
    choice.microseconds = std::inner_product(weights.begin(), weights.end(), choice.costs.begin(), 0.0);
    return choice;
  }

  const MatmulShape& shape_;
  const Traits& traits_;
};

}  // namespace

std::optional<MatmulChoice> choose_tiling(const MatmulShape& shape, const Traits& traits) {
  const Estimator estimator(shape, traits);
  const int given_splits = shape.can_split ? traits.splits.value_or(1) : 1;
  std::vector<MatmulChoice> choices;
  for (const Tiling& tiling :
       estimator.uses_tensor_cores() ? std::span<const Tiling>(tensor_core_tilings) : plain_tilings) {
    const auto consider = [&](int splits) {
      if (const std::optional<MatmulChoice> choice = estimator.choice(tiling, splits)) choices.push_back(*choice);
    };
    consider(given_splits);
    if (!shape.can_split || traits.splits || traits.tiling) continue;
    for (const int splits : {2, 3, 4, 6, 8, 12, 16, 32, 64}) {
      if (estimator.blocks(tiling) * splits <= 8 * traits.units && estimator.rounds(tiling, splits) >= 2)
        consider(splits);
    }
  }
  if (choices.empty()) return std::nullopt;
  return traits.tiling ? choices[*traits.tiling % choices.size()]
                       : std::ranges::min(choices, {}, &MatmulChoice::microseconds);
}

}  // namespace weft::gpu
