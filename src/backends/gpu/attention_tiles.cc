#include "backends/gpu/attention_tiles.h"

#include <algorithm>
#include <bit>

namespace weft::gpu {
namespace {

constexpr int attention_warps = 4;

// Features beyond the real ones are zeros, or are not stored.
int padded_features(int64_t count, int least) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(count, least))));
}

}  // namespace

AttentionTiles::AttentionTiles(DataType type, int queries, int keys, int64_t features, int64_t value_features,
                               const std::array<Loading, 3>& loadings) {
  const int warp_rows = std::min(queries, 16);
  const int across = attention_warps / (queries / warp_rows);
  const int depth = padded_features(features, 16);
  const int columns = padded_features(value_features, across * (type == float32 ? 8 : 16));
  scoring = {queries, keys, warp_rows, keys / across, 1, depth};
  weighting = {queries, columns, warp_rows, columns / across, 1, keys};
  query = {type, queries, depth, loadings[0]};
  key = {type, keys, depth, loadings[1]};
  weights = {type, queries, keys, {.is_along_depth = true}};
  value = {type, columns, keys, loadings[2]};
}

int AttentionTiles::bytes() const {
  return std::max(scores_start() + scoring.rows * scores_pitch() * 4, weighting.sums_bytes());
}

bool attention_fits(int64_t features, int64_t value_features, const Traits& traits) {
  constexpr int largest_head = 256;
  if (std::min(features, value_features) < 1 || std::max(features, value_features) > largest_head) return false;
  const AttentionTiles least(float32, fewest_queries, fewest_keys, features, value_features, {});
  return least.scoring.threads() <= traits.group_size && fits_in_shared(least.bytes() + least.query.bytes(), traits);
}

}  // namespace weft::gpu
