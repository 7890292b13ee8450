#include "backends/cpu/gemm/attention.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/steps/score_modifier.h"
#include "base/format.h"
#include "base/subnormals.h"

namespace weft::cpu {
namespace {

// With fewer queries, packing the keys or scanning them for bounds would cost as much as using them.
constexpr int64_t many_queries = 16;

// Gives out the parts of a thread's scratch.
struct ScratchLayout {
  template <class T>
  size_t take(int64_t count) {
    return std::exchange(end, round_up(end + count * sizeof(T), Memory::alignment));
  }

  size_t end = 0;
};

// The keys or the values, as the B of a gemm. Their rows run along N for the scores, and along K for the result.
class KeysOrValues {
 public:
  KeysOrValues(const Binder& binder, const Place& place, int64_t query_heads, bool are_keys)
      : kernels_(binder.kernels), origin_(binder.origin(place)), are_keys_(are_keys) {
    heads_ = binder.nest({&place, 1}, plan::row_major(place.rank()));
    features_ = take_innermost(heads_);
    rows_ = take_innermost(heads_);
    group_ = query_heads / iterations(heads_);
    repeats_ = !heads_.empty() && heads_.back().strides[0] == 0 ? heads_.back().size : 1;
  }

  int64_t rows() const { return rows_.size; }
  int64_t features() const { return features_.size; }
  // So many adjacent heads of the queries have one matrix.
  int64_t sharing_heads() const { return group_ * repeats_; }
  std::string_view method() const { return dots_ != nullptr ? "dots" : (is_in_place_ ? "in place" : "packed"); }

  void choose(const ScoreTiles& tiles, int64_t block_heads, ScratchLayout& scratch) {
    constexpr int64_t most_packed_bytes = 8 << 20;
    tiles_ = tiles;
    const bool is_few = tiles.queries < many_queries;
    const bool repays_transposing = tiles.queries > 1 && block_heads * tiles.queries > 8;
    if (are_keys_ && !repays_transposing && features_.strides[0] == 1 && features_.size >= 8)
      dots_ = find_gemm(kernels_, float32, float32, GemmForm::dots);
    is_in_place_ = is_few && along_n().strides[0] == 1;
    const auto gemv = std::ranges::find_if(kernels_.gemms, [](const GemmKernel* kernel) {
      return kernel->a == float32 && kernel->b == float32 && kernel->panels > 1;
    });
    if (is_in_place_ && gemv != kernels_.gemms.end()) gemv_ = *gemv;

    const int64_t nr = kernels_.float_gemm->nr;
    slot_size_ = are_keys_ ? round_up(tiles.width, nr) * features() : round_up(features(), nr) * tiles.width;
    // A packed tile is kept for the next block of queries, if there is one and there is room.
    const bool is_reused = !is_in_place_ && dots_ == nullptr && (tiles.down() > 1 || sharing_heads() > block_heads);
    const int64_t room = most_packed_bytes / std::max(slot_size_ * int64_t{sizeof(float)}, int64_t{1});
    slots_ = std::max(is_reused ? std::min(tiles.across(), room) : 1, int64_t{1});
    contents_ = scratch.take<Content>(slots_);
    packed_ = scratch.take<float>(slots_ * slot_size_);
  }

  // Scratch holds whatever the last task left.
  void forget_packed(std::byte* scratch) const { std::fill_n(contents(scratch), slots_, Content()); }

  const float* matrix(const Frame& frame, int64_t query_head) const {
    return frame.address<float>(origin_) + offsets_at(heads_, query_head / group_)[0];
  }

  Interval bounds(const float* matrix) const {
    return bounds_of(kernels_, float32,
                     {reinterpret_cast<const std::byte*>(matrix), rows_.strides[0], features_.strides[0]}, rows(),
                     features());
  }

  // `block` has A and C.
  void multiply(GemmBlock block, const float* matrix, int64_t tile, std::byte* scratch) const {
    const float* source = matrix + tile * tiles_.width * rows_.strides[0];
    const int64_t k_stride = (are_keys_ ? features_ : rows_).strides[0];
    const int64_t n_stride = along_n().strides[0];
    const int64_t n = are_keys_ ? tiles_.columns_in(tile) : features();
    block.k = are_keys_ ? features() : tiles_.columns_in(tile);
    auto* const c = static_cast<float*>(block.c);

    const int64_t slot = std::min(tile, slots_ - 1);
    const bool is_packed = std::exchange(contents(scratch)[slot], {matrix, tile}) == Content{matrix, tile};
    for (int64_t column = 0; column < n; column += block.n) {
      const bool is_gemv = gemv_ != nullptr && block.m == 1 && n - column >= int64_t{gemv_->panels} * gemv_->nr;
      const GemmKernel& kernel = dots_ != nullptr ? *dots_ : (is_gemv ? *gemv_ : *kernels_.float_gemm);
      block.n = std::min(int64_t{kernel.panels} * kernel.nr, n - column);
      block.panel_stride = kernel.nr;
      block.c = c + column;
      block.b = source + column * n_stride;
      block.ldb = dots_ != nullptr ? n_stride : k_stride;
      // The micro-kernel reads whole vectors, so a ragged panel is always packed.
      if (dots_ == nullptr && (!is_in_place_ || block.n % kernel.lanes != 0)) {
        float* panel = reinterpret_cast<float*>(scratch + packed_) + slot * slot_size_ + column * block.k;
        block.ldb = round_up(block.n, kernel.lanes);
        if (!is_packed && block.k > 0)
          kernels_.copy(sizeof(float))({block.b, k_stride, n_stride}, {panel, block.ldb, 1}, block.k, block.n);
        block.b = panel;
      }
      kernel.run(block);
    }
  }

 private:
  // What a slot was packed from: a matrix, and a tile of it.
  using Content = std::pair<const float*, int64_t>;

  Content* contents(std::byte* scratch) const { return reinterpret_cast<Content*>(scratch + contents_); }
  const Loop& along_n() const { return are_keys_ ? rows_ : features_; }

  const Kernels& kernels_;
  Origin origin_;
  bool are_keys_;
  Nest heads_;
  Loop rows_;
  Loop features_;
  int64_t group_;    // The heads of the queries for each of its own.
  int64_t repeats_;  // Its own adjacent heads that are one matrix in memory.

  ScoreTiles tiles_;
  const GemmKernel* dots_ = nullptr;
  const GemmKernel* gemv_ = nullptr;
  bool is_in_place_ = false;
  int64_t slots_ = 1;      // For packed tiles. The last serves all the tiles that have none of their own.
  int64_t slot_size_ = 0;  // In floats.
  size_t contents_ = 0;    // In the scratch, as is the next.
  size_t packed_ = 0;
};

struct AttentionProgram {
  ScoreModifier::Program modifier;
  bool zeroes_nan_weights;
};

class AttentionTask final : public Task {
 public:
  AttentionTask(const Binder& binder, std::span<const Place> places,
                const std::shared_ptr<const AttentionProgram>& program)
      : kernels_(binder.kernels),
        program_(program),
        result_(binder.origin(places[0])),
        query_(binder.origin(operand(places, ops::Attention::query))),
        sinks_(binder.origin(operand(places, ops::Attention::sinks))),
        heads_(binder.nest(
            std::array{places[0], operand(places, ops::Attention::query), operand(places, ops::Attention::sinks)},
            plan::row_major(places[0].rank() - 1))),
        queries_(take_innermost(heads_)),
        keys_(binder, operand(places, ops::Attention::key), iterations(heads_), true),
        values_(binder, operand(places, ops::Attention::value), iterations(heads_), false),
        tiles_(choose_tiles()),
        modifier_(binder, program->modifier, places.subspan(1 + ops::Attention::first_term), tiles_,
                  queries_.size >= many_queries) {
    if (queries_.size < many_queries) {
      const int64_t sharing = std::gcd(keys_.sharing_heads(), values_.sharing_heads());
      block_heads_ = std::min(sharing, SoftmaxTile::max_rows / queries_.size);
      while (sharing % block_heads_ != 0) --block_heads_;
    }
    if (program->modifier.scale != 1) scales_.assign(tiles_.width, program->modifier.scale);
    ScratchLayout scratch{modifier_.scratch_bytes()};
    scores_ = scratch.take<float>(block_heads_ * tiles_.height * tiles_.width);
    sums_ = scratch.take<float>(block_heads_ * tiles_.height * values_.features());
    tile_heights_ = scratch.take<double>(tiles_.across());
    keys_.choose(tiles_, block_heads_, scratch);
    values_.choose(tiles_, block_heads_, scratch);
    scratch_bytes_ = scratch.end;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }
  const GemmKernel* gemm_kernel() const override { return kernels_.float_gemm; }
  // As if no tile were skipped.
  double operations() const override {
    return 2 * static_cast<double>(iterations(heads_) * queries_.size) * static_cast<double>(keys_.rows()) *
           static_cast<double>(keys_.features() + values_.features());
  }

  std::string describe() const override {
    return format("heads={} Q={} K={} D={} tile={}x{} keys: {}, values: {}", iterations(heads_), queries_.size,
                  keys_.rows(), keys_.features(), block_heads_ * tiles_.height, std::min(tiles_.width, keys_.rows()),
                  keys_.method(), values_.method());
  }

  void run(const Frame& frame) override {
    modifier_.survey(frame);
    const int64_t items = iterations(heads_) / block_heads_ * tiles_.down();
    frame.share(items, operations() / static_cast<double>(items) / 8,
                [&](int64_t begin, int64_t end, std::byte* scratch) {
                  Worker worker(*this, frame, scratch);
                  for (int64_t item = begin; item < end; ++item)
                    worker.attend(item / tiles_.down() * block_heads_, item % tiles_.down());
                });
  }

 private:
  // The tensors of `heads_` and `queries_`.
  enum Tensor { of_result, of_query, of_sinks };

  static const Place& operand(std::span<const Place> places, ops::Attention::Operand which) {
    return places[1 + which];
  }

  // Even tiles, whose scores stay in the cache. Narrow ones follow the edge of a mask more closely.
  ScoreTiles choose_tiles() const {
    const auto even = [](int64_t count, int64_t most, int64_t multiple) {
      return round_up(std::max(divide_up(count, std::max(divide_up(count, most), int64_t{1})), int64_t{1}), multiple);
    };
    const GemmKernel& kernel = *kernels_.float_gemm;
    const bool may_skip = !program_->modifier.terms.empty() && queries_.size >= many_queries && keys_.rows() > 256;
    return {queries_.size, keys_.rows(), std::min(even(queries_.size, SoftmaxTile::max_rows, kernel.mr), queries_.size),
            even(keys_.rows(), may_skip ? 128 : 256, int64_t{kernel.nr} * (queries_.size == 1 ? 4 : 1))};
  }

  // One thread's blocks of queries, one after another.
  class Worker {
   public:
    Worker(const AttentionTask& task, const Frame& frame, std::byte* scratch)
        : task_(task), frame_(frame), scratch_(scratch), modifier_(task.modifier_, frame, scratch) {
      task.keys_.forget_packed(scratch);
      task.values_.forget_packed(scratch);
    }

    void attend(int64_t head, int64_t row) {
      start(head, row);
      const int64_t tiles = task_.tiles_.across();
      if (task_.modifier_.has_bounds() && tiles > 1 && task_.queries_.size >= many_queries) {
        visit_unless_hidden();
      } else {
        for (int64_t tile = 0; tile < tiles; ++tile) visit(tile);
      }
      finish();
    }

   private:
    // e to the minus this is 0 in float32.
    static constexpr double underflow = 104;

    template <class T = float>
    T* at(size_t offset) const {
      return reinterpret_cast<T*>(scratch_ + offset);
    }
    Offsets corner(int64_t head) const {
      return advanced(offsets_at(task_.heads_, head_ + head), task_.queries_.strides, row_ * task_.tiles_.height);
    }

    void start(int64_t head, int64_t row) {
      head_ = head;
      row_ = row;
      queries_ = task_.tiles_.rows_in(row);
      rows_ = task_.block_heads_ * queries_;
      has_sums_ = false;
      // Sums that are written once, in evenly spaced rows, need no buffer.
      is_buffered_ = task_.tiles_.across() > 1 || task_.block_heads_ > 1;
      sums_ = is_buffered_ ? at(task_.sums_) : frame_.address<float>(task_.result_) + corner(0)[of_result];
      sums_stride_ = is_buffered_ ? task_.values_.features() : task_.queries_.strides[of_result];
      keys_ = task_.keys_.matrix(frame_, head);
      values_ = task_.values_.matrix(frame_, head);
      const float* sinks = frame_.address<float>(task_.sinks_);
      const Offsets& strides = task_.queries_.strides;
      for (int64_t member = 0, number = 0; member < task_.block_heads_; ++member) {
        const Offsets first = corner(member);
        for (int64_t query = 0; query < queries_; ++query, ++number) {
          query_rows_[number] = frame_.address<float>(task_.query_) + first[of_query] + query * strides[of_query];
          const float sink = sinks != nullptr ? sinks[first[of_sinks] + query * strides[of_sinks]] : -INFINITY;
          highest_[number] = sink;
          totals_[number] = sink == -INFINITY ? 0 : (std::isfinite(sink) ? 1 : NAN);
        }
      }
    }

    void multiply(const KeysOrValues& b, const float* matrix, int64_t tile, const GemmBlock& block) const {
      std::optional<FlushingSubnormals> flushing;
      if (frame_.flushes_subnormals) flushing.emplace();
      b.multiply(block, matrix, tile, scratch_);
    }

    void visit(int64_t tile) {
      const int64_t columns = task_.tiles_.columns_in(tile);
      float* scores = at(task_.scores_);
      const EpilogueHead scaling{.scale = task_.scales_.data()};
      multiply(task_.keys_, keys_, tile,
               {.m = rows_,
                .a = query_rows_.data(),
                .c = scores,
                .ldc = columns,
                .head = task_.scales_.empty() ? nullptr : &scaling});
      for (int64_t member = 0; member < task_.block_heads_; ++member)
        modifier_.apply({head_ + member, row_, tile}, scores + member * queries_ * columns);
      task_.kernels_.online_softmax(
          {scores, rows_, columns, highest_.data(), totals_.data(), sums_, has_sums_ ? task_.values_.features() : 0});
      for (int64_t row = 0; row < rows_; ++row) weight_rows_[row] = scores + row * columns;
      multiply(task_.values_, values_, tile,
               {.m = rows_, .a = weight_rows_.data(), .c = sums_, .ldc = sums_stride_, .accumulates = has_sums_});
      has_sums_ = true;
    }

    // The tiles that a mask puts far below the best come last, when it is known what they would have to beat.
    void visit_unless_hidden() {
      const std::span heights(at<double>(task_.tile_heights_), task_.tiles_.across());
      double best = -HUGE_VAL;
      for (int64_t tile = 0; tile < std::ssize(heights); ++tile) {
        heights[tile] = modifier_.highest({head_, row_, tile}, 0);
        best = std::fmax(best, heights[tile]);
      }
      const auto is_below = [](double height, double level) { return height - level < -underflow; };
      for (int64_t tile = 0; tile < std::ssize(heights); ++tile) {
        if (!is_below(heights[tile], best)) visit(tile);
      }
      if (std::ranges::none_of(heights, [&](double height) { return is_below(height, best); })) return;

      const double largest = largest_product();
      double level = HUGE_VAL;  // The lowest of the rows' maxima.
      for (int64_t row = 0; row < rows_; ++row) level = std::fmin(level, highest_[row]);
      for (int64_t tile = 0; tile < std::ssize(heights); ++tile) {
        if (!is_below(heights[tile], best)) continue;
        const double height = modifier_.highest({head_, row_, tile}, largest);
        if (!are_values_finite_ || !(height == -HUGE_VAL || is_below(height, level))) visit(tile);
      }
    }

    // NaN if there is no bound. Also finds whether the values are finite, since 0 times any other is NaN.
    double largest_product() {
      if (std::exchange(bounded_keys_, keys_) != keys_) key_bounds_ = task_.keys_.bounds(keys_);
      if (std::exchange(bounded_values_, values_) != values_)
        are_values_finite_ = task_.values_.bounds(values_).is_finite();
      const int64_t depth = task_.keys_.features();
      const Plane<const std::byte*> queries{static_cast<const std::byte*>(query_rows_[0]),
                                            task_.queries_.strides[of_query], 1};
      const double largest_term =
          bounds_of(task_.kernels_, float32, queries, rows_, depth).magnitude() * key_bounds_.magnitude();
      // Each addition may round up.
      const double most = largest_term * static_cast<double>(depth) * std::pow(1 + 0x1p-23, depth + 1);
      return most < std::numeric_limits<float>::max() ? most : NAN;
    }

    void finish() {
      const int64_t length = task_.values_.features();
      for (int64_t row = 0; row < rows_; ++row) {
        if (!has_sums_) {
          std::fill_n(sums_ + row * sums_stride_, length, 0);
        } else if (!(totals_[row] > 0) && !task_.program_->zeroes_nan_weights) {
          std::fill_n(sums_ + row * sums_stride_, length, NAN);
        }
      }
      for (int64_t member = 0; member < task_.block_heads_ && is_buffered_; ++member) {
        float* result = frame_.address<float>(task_.result_) + corner(member)[of_result];
        task_.kernels_.copy(sizeof(float))({sums_ + member * queries_ * length, length, 1},
                                           {result, task_.queries_.strides[of_result], 1}, queries_, length);
      }
    }

    const AttentionTask& task_;
    const Frame& frame_;
    std::byte* scratch_;
    ScoreModifier::Pass modifier_;

    // The block in hand.
    int64_t head_ = 0;     // Its first.
    int64_t row_ = 0;      // Of tiles.
    int64_t queries_ = 0;  // Of each head.
    int64_t rows_ = 0;
    const float* keys_ = nullptr;
    const float* values_ = nullptr;
    float* sums_ = nullptr;
    int64_t sums_stride_ = 0;
    bool has_sums_ = false;
    bool is_buffered_ = false;
    std::array<const void*, SoftmaxTile::max_rows> query_rows_{};
    std::array<const void*, SoftmaxTile::max_rows> weight_rows_{};
    std::array<float, SoftmaxTile::max_rows> highest_{};
    std::array<float, SoftmaxTile::max_rows> totals_{};

    // Of the matrices that were scanned last.
    const float* bounded_keys_ = nullptr;
    const float* bounded_values_ = nullptr;
    Interval key_bounds_;
    bool are_values_finite_ = false;
  };

  const Kernels& kernels_;
  std::shared_ptr<const AttentionProgram> program_;
  Origin result_;
  Origin query_;
  Origin sinks_;
  Nest heads_;
  Loop queries_;
  KeysOrValues keys_;
  KeysOrValues values_;
  ScoreTiles tiles_;
  ScoreModifier modifier_;
  std::vector<float> scales_;  // For the gemm's epilogue: the scale, for each column of a tile.
  int64_t block_heads_ = 1;    // More only if a block has all their queries.

  // In a thread's scratch, after the modifier's.
  size_t scores_ = 0;
  size_t sums_ = 0;
  size_t tile_heights_ = 0;  // The highest score of each tile in a row, if its dot products were 0.
  size_t scratch_bytes_ = 0;
};

}  // namespace

Step attention_step(std::vector<Place> places, const ops::Attention& attention, const Kernels& kernels) {
  const auto program = std::make_shared<const AttentionProgram>(
      AttentionProgram{{attention.modifier, kernels}, attention.zeroes_nan_weights});
  return make_step<AttentionTask>("attention", std::move(places), program);
}

}  // namespace weft::cpu
