// The shared memory of an attention's group, which holds a block of queries and works through the keys in tiles.
#pragma once

#include <array>

#include "backends/gpu/tiling.h"

namespace weft::gpu {

struct AttentionTiles {
  // `loadings` are those of the queries, the keys and the values.
  AttentionTiles(DataType type, int queries, int keys, int64_t features, int64_t value_features,
                 const std::array<Loading, 3>& loadings);

  // Weights of float32 take the place of their scores.
  bool weights_replace_scores() const { return weights.type == float32; }
  int scores_pitch() const { return weights_replace_scores() ? weights.pitch() : scoring.sums_pitch(); }

  // In bytes. The queries come first.
  int key_start() const { return query.bytes(); }
  int value_start() const { return key_start() + key.bytes(); }
  int weights_start() const { return value_start() + value.bytes(); }
  int scores_start() const { return weights_start() + (weights_replace_scores() ? 0 : weights.bytes()); }
  int bytes() const;

  Tiling scoring;    // Of queries by keys.
  Tiling weighting;  // Of weights by values.
  Tile query;
  Tile key;
  Tile weights;
  Tile value;
};

// The least block of queries, and the least tile of keys, without tensor cores.
inline constexpr int fewest_queries = 4;
inline constexpr int fewest_keys = 32;

// Whether those fit for heads of this size.
bool attention_fits(int64_t features, int64_t value_features, const Traits& traits);

}  // namespace weft::gpu
