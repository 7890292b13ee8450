// An attention's keys or values, as the B of a product. Their rows run along N for the scores, and along K for the
// result. A few queries read them where they lie, in their own type. For many, each tile is packed for a gemm kernel.
#pragma once

#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/steps/score_modifier.h"

namespace weft::cpu {

class KeysOrValues {
 public:
  // Consecutive rows of one head.
  struct Run {
    const std::byte* first = nullptr;
    int64_t count = 0;

    bool operator==(const Run&) const = default;
  };

  // C = A * B * scale, or C plus that.
  struct Product {
    int64_t m;
    const void* const* a;  // Rows of float32.
    float* c;              // Dense rows, with room for spill_room() more elements.
    bool accumulates;
    int64_t tile;           // Among those of its head.
    Run rows;               // The whole tile, which is packed for any block of queries that follows.
    int64_t count;          // Those of them that are B.
    const std::byte* next;  // The first of the rows that are read next.
  };

  // What choose() is told of the products to come.
  struct Use {
    const GemmKernel* gemm;  // Of float32 or of bfloat16.
    bool has_few_queries;
    int64_t most_rows;  // Of A.
    int64_t most_keys;  // Of a tile.
    int64_t tiles;      // Of a head, if a packed one will be used again. Otherwise 1.
  };

  KeysOrValues(const Kernels& kernels, bool are_keys, float scale);

  // Neither allocates, once it has been called.
  void bind(const Binder& binder, const Place& place, int64_t query_heads);
  void choose(const Use& use, ScratchParts& scratch);

  int64_t rows() const { return rows_.size; }
  int64_t features() const { return features_.size; }
  int64_t row_bytes() const { return features() * origin_.element_size; }
  // So many adjacent heads of the queries have one matrix.
  int64_t sharing_heads() const { return group_ * repeats_; }
  bool is_packed() const { return thin_ == nullptr; }
  bool lies_like(const KeysOrValues& other) const;
  // A kernel of bfloat16 writes whole tiles, and so past the end of a C with rows of that length.
  int64_t spill_room(int64_t length) const { return gemm_->a == float32 ? 0 : (gemm_->mr + 1) * length + gemm_->nr; }

  const std::byte* matrix(const Frame& frame, int64_t query_head) const {
    return frame.address(origin_) + offset_at(heads_, query_head / group_, 0) * origin_.element_size;
  }
  Run run_of(const std::byte* matrix, KeySpan keys) const {
    return {matrix + keys.begin * rows_.strides[0] * origin_.element_size, keys.size()};
  }
  Interval bounds(Run run) const;

  // Scratch holds whatever the last task left.
  void forget_packed(std::byte* scratch) const;
  void multiply(const Product& product, std::byte* scratch) const;

 private:
  int64_t depth_of(int64_t keys) const { return are_keys_ ? features() : keys; }
  int64_t columns_of(int64_t keys) const { return are_keys_ ? keys : features(); }
  int64_t panel_bytes(int64_t keys) const;
  Plane<const void*> widened(Run run, std::byte* scratch) const;
  void pack_floats(Run run, std::byte* panels, std::byte* scratch) const;
  void pack_bfloat16(Run run, std::byte* panels, std::byte* scratch) const;
  void multiply_floats(const Product& product, const std::byte* panels) const;
  void multiply_bfloat16(const Product& product, const std::byte* panels, std::byte* scratch) const;

  const Kernels& kernels_;
  bool are_keys_;
  std::array<float, Stream::uniform_length> scales_;  // All alike: one for each column of a panel.

  DataType type_ = float32;
  Origin origin_;
  Nest heads_;
  Loop rows_;
  Loop features_;
  int64_t group_ = 1;    // The heads of the queries for each of its own.
  int64_t repeats_ = 1;  // Its own adjacent heads that are one matrix in memory.

  ThinKernel thin_ = nullptr;
  int64_t line_stride_ = 0;
  const GemmKernel* gemm_ = nullptr;
  int64_t slots_ = 0;  // For packed tiles. The last serves all the tiles that have none of their own.
  int64_t slot_bytes_ = 0;

  // In the scratch.
  size_t contents_ = 0;  // The Run that each slot was packed from.
  size_t packed_ = 0;
  size_t narrow_ = 0;  // A tile, or A, in dense rows of a narrow float.
  size_t wide_ = 0;    // A tile, or C, in dense rows of float32.
  size_t packed_a_ = 0;
};

}  // namespace weft::cpu
