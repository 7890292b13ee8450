#include "backends/cpu/gemm/attention.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/gemm/keys_or_values.h"
#include "backends/cpu/gemm/query_rows.h"
#include "base/format.h"
#include "base/subnormals.h"

namespace weft::cpu {
namespace {

// With fewer queries, packing the keys or scanning them for bounds would cost as much as using them.
constexpr int64_t many_queries = 16;

// The size of even parts of `count`, each about `most` at most.
int64_t even_part(int64_t count, int64_t most, int64_t multiple) {
  return round_up(std::max(divide_up(count, std::max(divide_up(count, most), int64_t{1})), int64_t{1}), multiple);
}

struct AttentionProgram {
  ScoreModifier::Program modifier;
  bool zeroes_nan_weights;
  const GemmKernel* gemm;  // For many queries.
};

class AttentionTask final : public Task {
 public:
  AttentionTask(const Binder& binder, std::span<const Place> places,
                const std::shared_ptr<const AttentionProgram>& program)
      : kernels_(binder.kernels),
        program_(program),
        keys_(kernels_, true, program->modifier.scale),
        values_(kernels_, false, 1),
        modifier_(binder, program->modifier, places.subspan(1 + ops::Attention::first_term)) {
    resize(binder, places);
  }

  bool resize(const Binder& binder, std::span<const Place> places) override {
    rows_.bind(binder, places);
    keys_.bind(binder, places[1 + ops::Attention::key], rows_.heads());
    values_.bind(binder, places[1 + ops::Attention::value], rows_.heads());
    choose_tiles(places.subspan(1 + ops::Attention::first_term));
    modifier_.bind(binder, places.subspan(1 + ops::Attention::first_term), tiles_, !is_few_);
    lay_out_scratch();
    return true;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }
  const GemmKernel* gemm_kernel() const override { return gemm_; }
  // As if no key were skipped.
  double operations() const override {
    return 2 * static_cast<double>(rows_.heads() * rows_.queries()) * static_cast<double>(keys_.rows()) *
           static_cast<double>(keys_.features() + values_.features());
  }

  std::string describe() const override {
    const auto method = [&](const KeysOrValues& matrices) {
      return matrices.is_packed() ? (gemm_->a == float32 ? "packed" : "packed as bfloat16") : "in place";
    };
    return format("heads={} Q={} K={} D={} tile={}x{} keys: {}, values: {}", rows_.heads(), rows_.queries(),
                  keys_.rows(), keys_.features(), block_heads_ * tiles_.height, std::min(tiles_.width, keys_.rows()),
                  method(keys_), method(values_));
  }

  void run(const Frame& frame) override {
    modifier_.survey(frame);
    const int threads = frame.threads();
    for (int thread = 0; thread < threads && (keys_.is_packed() || values_.is_packed()); ++thread)
      forget(frame.scratch + thread * frame.scratch_bytes);

    const int64_t length = is_few_ ? rows_.most_keys_read(frame) : keys_.rows();
    const int64_t chunks = std::clamp(divide_up(length, thin_tile_width(length)), int64_t{1}, most_chunks_);
    const int64_t multiply_adds = block_heads_ * tiles_.height * (keys_.features() + values_.features());
    const int64_t cycles_of_key = (multiply_adds + keys_.row_bytes() + values_.row_bytes()) / 8;
    frame.share(blocks_ * chunks, static_cast<double>(length * cycles_of_key) / static_cast<double>(chunks),
                [&](int64_t begin, int64_t end, std::byte* scratch) {
                  if (gemm_->enter != nullptr) gemm_->enter();
                  Worker worker(*this, frame, scratch, chunks);
                  for (int64_t item = begin; item < end; ++item) worker.attend(item / chunks, item % chunks);
                  if (gemm_->leave != nullptr) gemm_->leave();
                });
    for (int64_t block = 0; block < blocks_ && chunks > 1; ++block) join_chunks(frame, block, chunks);
  }

 private:
  // A long run of keys is cut into chunks, until there are about so many items of work.
  static constexpr int64_t enough_items = 64;

  // What a thread has found out about the rows that it scanned last.
  struct Scans {
    KeysOrValues::Run keys;
    KeysOrValues::Run values;
    Interval key_bounds;
    bool are_values_finite = false;
  };

  // The state of an online softmax, with an entry or a dense row for each query of a block.
  struct Totals {
    float* highest;
    float* totals;
    float* sums;
  };

  // With few queries, a long tile streams better, above all for one row, which does not prefetch. Grouped heads are few
  // blocks, so they need several tiles to share among threads.
  int64_t longest_thin_tile() const { return block_heads_ * rows_.queries() == 1 ? 1024 : 512; }
  int64_t thin_tile_width(int64_t keys) const {
    const int64_t longest = longest_thin_tile();
    return even_part(keys, block_heads_ > 1 ? std::clamp(keys / 4, longest / 2, longest) : longest, 16);
  }

  // Even tiles, whose scores stay in the cache. Small ones follow the edge of a mask more closely.
  void choose_tiles(std::span<const Place> terms) {
    const int64_t queries = rows_.queries();
    const int64_t keys = keys_.rows();
    const int64_t sharing = std::gcd(keys_.sharing_heads(), values_.sharing_heads());
    is_few_ = queries < many_queries;
    gemm_ = is_few_ || keys_.features() == 0 ? kernels_.float_gemm : program_->gemm;
    if (is_few_) {
      block_heads_ = std::min(sharing, SoftmaxTile::max_rows / queries);
      while (sharing % block_heads_ != 0) --block_heads_;
      tiles_ = {queries, keys, queries, thin_tile_width(keys), !rows_.has_ranges()};
    } else {
      const bool may_skip = !program_->modifier.terms.empty() && keys > 256;
      const auto varies_by_query = [](const Place& term) { return term.axes.end()[-2].pitch != 0; };
      const bool is_mostly_edge = may_skip && keys <= 1024 && std::ranges::any_of(terms, varies_by_query);
      const int64_t most_rows = SoftmaxTile::max_rows / (rows_.has_ranges() || is_mostly_edge ? 2 : 1);
      const int64_t most_keys = is_mostly_edge ? 96 : (may_skip ? 128 : 256);
      tiles_ = {queries, keys, std::min(even_part(queries, most_rows, gemm_->mr), queries),
                even_part(keys, most_keys, gemm_->nr)};
      block_heads_ = 1;
    }
    blocks_ = rows_.heads() / block_heads_ * tiles_.down();
  }

  // With few queries it does not depend on the number of keys, so that it need not grow with them.
  void lay_out_scratch() {
    const int64_t rows = block_heads_ * tiles_.height;
    const int64_t width = is_few_ ? longest_thin_tile() : tiles_.width;
    ScratchParts scratch{modifier_.scratch_bytes()};
    for (KeysOrValues* matrices : {&keys_, &values_}) {
      const bool is_reused = !is_few_ && (tiles_.down() > 1 || matrices->sharing_heads() > 1);
      matrices->choose({gemm_, is_few_, rows, width, is_reused ? tiles_.across() : 1}, scratch);
    }
    scores_ = scratch.take<float>(rows * width + keys_.spill_room(width));
    tile_heights_ = scratch.take<double>(is_few_ ? 0 : tiles_.across());
    scans_ = scratch.take<Scans>(1);

    constexpr int64_t line = Memory::alignment / sizeof(float);
    constexpr int64_t most_chunk_floats = 1 << 18;
    sums_offset_ = round_up(2 * rows, line);
    totals_size_ = sums_offset_ + round_up(rows * values_.features() + values_.spill_room(values_.features()), line);
    most_chunks_ = is_few_ ? std::min(divide_up(enough_items, blocks_), most_chunk_floats / totals_size_ / blocks_) : 1;
    most_chunks_ = std::max(most_chunks_, int64_t{1});
    totals_ = scratch.take<float>(totals_size_ * (most_chunks_ > 1 ? blocks_ * most_chunks_ : 1));
    scratch_bytes_ = scratch.end;
  }

  // A thread keeps what it has packed and scanned from one of its pieces of work to the next.
  void forget(std::byte* scratch) const {
    keys_.forget_packed(scratch);
    values_.forget_packed(scratch);
    *reinterpret_cast<Scans*>(scratch + scans_) = {};
  }

  Totals totals_in(std::byte* scratch, int64_t item) const {
    float* first = reinterpret_cast<float*>(scratch + totals_) + item * totals_size_;
    return {first, first + sums_offset_ / 2, first + sums_offset_};
  }

  // Overwrites the result of a query that has no weights, or whose weights are NaN.
  void settle(const QueryRows::Head& head, int64_t query, int64_t member, float total) const {
    const bool is_blind = head.range(query).size() <= 0;
    if (is_blind || (!(total > 0) && !program_->zeroes_nan_weights))
      std::fill_n(head.result(query, member), values_.features(), is_blind ? 0 : NAN);
  }

  // Each chunk's sums count by its share of the total. They lie in the first thread's scratch.
  void join_chunks(const Frame& frame, int64_t block, int64_t chunks) const {
    const FlushingSubnormals flushing(frame.flushes_subnormals);
    const Totals first = totals_in(frame.scratch, block * chunks);
    const int64_t length = values_.features();
    std::array<float, enough_items> shares;
    const void* const a = shares.data();
    const QueryRows::Head head(rows_, frame, block * block_heads_);
    for (int64_t member = 0, row = 0; member < block_heads_; ++member) {
      for (int64_t query = 0; query < rows_.queries(); ++query, ++row) {
        const auto of_chunk = [&](const float* entries, int64_t chunk) { return entries[chunk * totals_size_ + row]; };
        float highest = -INFINITY;
        for (int64_t chunk = 0; chunk < chunks; ++chunk) highest = std::max(highest, of_chunk(first.highest, chunk));
        float total = 0;
        for (int64_t chunk = 0; chunk < chunks; ++chunk) {
          const float own = of_chunk(first.totals, chunk);
          shares[chunk] = own == 0 ? 0 : own * std::exp(of_chunk(first.highest, chunk) - highest);
          total += shares[chunk];
        }
        for (int64_t chunk = 0; chunk < chunks; ++chunk) shares[chunk] = total > 0 ? shares[chunk] / total : 0;
        const float* sums = first.sums + row * length;
        kernels_.thin_product(
            float32, false)({1, length, chunks, &a, sums, totals_size_, head.result(query, member), 0, 1, false, sums});
        settle(head, query, member, total);
      }
    }
  }

  // One thread's blocks of queries, or chunks of their keys, one after another.
  class Worker {
   public:
    Worker(const AttentionTask& task, const Frame& frame, std::byte* scratch, int64_t chunks)
        : task_(task), frame_(frame), scratch_(scratch), chunks_(chunks), modifier_(task.modifier_, frame, scratch) {}

    void attend(int64_t block, int64_t chunk) {
      start(block, chunk);
      const int64_t first = (seen_.begin - origin_) / width_;
      const int64_t count = seen_.size() > 0 ? divide_up(seen_.end - origin_, width_) - first : 0;
      const int64_t begin = first + count * chunk / chunks_;
      const int64_t end = first + count * (chunk + 1) / chunks_;
      if (task_.modifier_.has_bounds() && count > 1 && !task_.is_few_) {
        visit_unless_hidden(begin, end);
      } else {
        for (int64_t tile = begin; tile < end; ++tile) visit(tile);
      }
      if (!has_sums_) std::fill_n(state_.sums, rows_ * task_.values_.features(), 0);
      if (chunks_ == 1) finish();
    }

   private:
    // e to the minus this is 0 in float32.
    static constexpr double underflow = 104;

    template <class T = float>
    T* at(size_t offset) const {
      return reinterpret_cast<T*>(scratch_ + offset);
    }

    void start(int64_t block, int64_t chunk) {
      const int64_t down = task_.is_few_ ? 1 : task_.tiles_.down();
      if (const int64_t head = block / down * task_.block_heads_; std::exchange(head_, head) != head) start_head();
      row_ = block % down;
      top_ = row_ * task_.tiles_.height;
      queries_ = task_.tiles_.rows_in(row_);
      rows_ = task_.block_heads_ * queries_;
      has_sums_ = false;
      state_ = chunks_ > 1 ? task_.totals_in(frame_.scratch, block * chunks_ + chunk) : task_.totals_in(scratch_, 0);
      for (int64_t member = 0, number = 0; member < task_.block_heads_; ++member) {
        for (int64_t query = top_; query < top_ + queries_; ++query, ++number) {
          query_rows_[number] = of_head_.features(query, member);
          const float sink = chunk == 0 ? of_head_.sink(query, member) : -INFINITY;
          state_.highest[number] = sink;
          state_.totals[number] = sink == -INFINITY ? 0 : (std::isfinite(sink) ? 1 : NAN);
        }
      }
      seen_ = down > 1 ? of_head_.hull_of_ranges(top_, queries_) : read_;
      if (seen_ != read_ && !are_values_finite()) seen_ = read_;
    }

    void start_head() {
      keys_ = task_.keys_.matrix(frame_, head_);
      values_ = task_.values_.matrix(frame_, head_);
      of_head_ = {task_.rows_, frame_, head_};
      read_ = of_head_.hull_of_ranges(0, task_.rows_.queries());
      origin_ = task_.tiles_.is_grid ? 0 : read_.begin;
      width_ = task_.tiles_.is_grid ? task_.tiles_.width : task_.thin_tile_width(read_.size());
    }

    // Where the tile after this one starts, which may be in the next head.
    const std::byte* after(const KeysOrValues& b, const std::byte* matrix, KeySpan tile) const {
      if (tile.end < read_.end) return b.run_of(matrix, {tile.end, read_.end}).first;
      const int64_t head = head_ + task_.block_heads_;
      return head < task_.rows_.heads() ? b.run_of(b.matrix(frame_, head), read_).first : b.run_of(matrix, tile).first;
    }

    void multiply(const KeysOrValues& b, const KeysOrValues::Product& product) const {
      const FlushingSubnormals flushing(frame_.flushes_subnormals);
      b.multiply(product, scratch_);
    }

    void visit(int64_t tile) {
      const int64_t left = origin_ + tile * width_;
      const KeySpan whole{std::max(left, read_.begin), std::min(left + width_, read_.end)};
      const KeySpan used{whole.begin, std::min(whole.end, seen_.end)};
      const int64_t columns = used.size();
      const KeysOrValues::Run keys = task_.keys_.run_of(keys_, whole);
      const KeysOrValues::Run values = task_.values_.run_of(values_, whole);
      // Each product fetches the other's rows if it can, since those are needed soonest.
      const std::byte* after_keys = after(task_.keys_, keys_, whole);
      const bool take_turns = task_.keys_.lies_like(task_.values_);

      float* scores = at(task_.scores_);
      multiply(task_.keys_,
               {rows_, query_rows_.data(), scores, false, tile, keys, columns, take_turns ? values.first : after_keys});
      for (int64_t member = 0; member < task_.block_heads_; ++member)
        modifier_.apply({head_ + member, row_, tile}, used, scores + member * queries_ * columns);
      if (task_.rows_.has_ranges()) hide_outside_ranges(scores, used);
      task_.kernels_.online_softmax({scores, rows_, columns, state_.highest, state_.totals, state_.sums,
                                     has_sums_ ? task_.values_.features() : 0});
      for (int64_t row = 0; row < rows_; ++row) weight_rows_[row] = scores + row * columns;
      multiply(task_.values_, {rows_, weight_rows_.data(), state_.sums, has_sums_, tile, values, columns,
                               take_turns ? after_keys : after(task_.values_, values_, whole)});
      has_sums_ = true;
    }

    void hide_outside_ranges(float* scores, KeySpan tile) const {
      const int64_t columns = tile.size();
      for (int64_t query = 0; query < queries_; ++query) {
        const KeySpan range = of_head_.range(top_ + query);
        const int64_t begin = std::clamp(range.begin - tile.begin, int64_t{0}, columns);
        const int64_t end = std::clamp(range.end - tile.begin, begin, columns);
        for (int64_t row = query; row < rows_ && end - begin < columns; row += queries_) {
          std::fill_n(scores + row * columns, begin, -INFINITY);
          std::fill_n(scores + row * columns + end, columns - end, -INFINITY);
        }
      }
    }

    // The tiles that a mask puts far below the best come last, when it is known what they would have to beat.
    void visit_unless_hidden(int64_t begin, int64_t end) {
      double* heights = at<double>(task_.tile_heights_);
      double best = -HUGE_VAL;
      for (int64_t tile = begin; tile < end; ++tile) {
        heights[tile] = modifier_.highest({head_, row_, tile}, 0);
        best = std::fmax(best, heights[tile]);
      }
      const auto is_below = [](double height, double level) { return height - level < -underflow; };
      for (int64_t tile = begin; tile < end; ++tile) {
        if (!is_below(heights[tile], best)) visit(tile);
      }
      if (std::none_of(heights + begin, heights + end, [&](double height) { return is_below(height, best); })) return;

      const double largest = largest_product();
      double level = HUGE_VAL;  // The lowest of the rows' maxima.
      for (int64_t row = 0; row < rows_; ++row) level = std::fmin(level, state_.highest[row]);
      for (int64_t tile = begin; tile < end; ++tile) {
        if (!is_below(heights[tile], best)) continue;
        const double height = modifier_.highest({head_, row_, tile}, largest);
        if (!are_values_finite() || !(height == -HUGE_VAL || is_below(height, level))) visit(tile);
      }
    }

    // Zero times any other is NaN.
    bool are_values_finite() const {
      Scans& scans = *at<Scans>(task_.scans_);
      const KeysOrValues::Run values = task_.values_.run_of(values_, read_);
      if (std::exchange(scans.values, values) != values)
        scans.are_values_finite = task_.values_.bounds(values).is_finite();
      return scans.are_values_finite;
    }

    // NaN if there is no bound.
    double largest_product() const {
      Scans& scans = *at<Scans>(task_.scans_);
      const KeysOrValues::Run keys = task_.keys_.run_of(keys_, read_);
      if (std::exchange(scans.keys, keys) != keys) scans.key_bounds = task_.keys_.bounds(keys);
      const int64_t depth = task_.keys_.features();
      const Plane<const std::byte*> queries{static_cast<const std::byte*>(query_rows_[0]), task_.rows_.query_stride(),
                                            1};
      const double largest_term =
          bounds_of(task_.kernels_, float32, queries, rows_, depth).magnitude() * scans.key_bounds.magnitude();
      // Each addition may round up, and so may both factors as bfloat16.
      const double growth = std::pow(1 + 0x1p-23, depth + 1) * (task_.gemm_->a == bfloat16 ? 1 + 0x1p-6 : 1);
      const double most = largest_term * static_cast<double>(depth) * growth;
      return most < std::numeric_limits<float>::max() ? most : NAN;
    }

    void finish() const {
      const int64_t length = task_.values_.features();
      for (int64_t member = 0, row = 0; member < task_.block_heads_; ++member) {
        const Plane<void*> result{of_head_.result(top_, member), task_.rows_.result_stride(), 1};
        task_.kernels_.copy(sizeof(float))({state_.sums + row * length, length, 1}, result, queries_, length);
        for (int64_t query = 0; query < queries_; ++query)
          task_.settle(of_head_, top_ + query, member, state_.totals[row++]);
      }
    }

    const AttentionTask& task_;
    const Frame& frame_;
    std::byte* scratch_;
    int64_t chunks_;
    ScoreModifier::Pass modifier_;

    // The heads in hand.
    int64_t head_ = -1;  // The first.
    QueryRows::Head of_head_;
    const std::byte* keys_ = nullptr;
    const std::byte* values_ = nullptr;
    KeySpan read_;        // By any of their queries.
    int64_t origin_ = 0;  // The key at which tile 0 starts.
    int64_t width_ = 1;

    // The block in hand.
    int64_t row_ = 0;      // Of tiles.
    int64_t top_ = 0;      // Its first query.
    int64_t queries_ = 0;  // Of each head.
    int64_t rows_ = 0;
    KeySpan seen_;  // The keys that can change its results.
    Totals state_{};
    bool has_sums_ = false;
    std::array<const void*, SoftmaxTile::max_rows> query_rows_{};
    std::array<const void*, SoftmaxTile::max_rows> weight_rows_{};
  };

  const Kernels& kernels_;
  std::shared_ptr<const AttentionProgram> program_;
  QueryRows rows_;
  KeysOrValues keys_;
  KeysOrValues values_;
  ScoreModifier modifier_;

  bool is_few_ = false;
  const GemmKernel* gemm_ = nullptr;
  ScoreTiles tiles_;
  int64_t block_heads_ = 1;  // More only if a block has all their queries.
  int64_t blocks_ = 0;
  int64_t most_chunks_ = 1;

  // In a thread's scratch, after the modifier's.
  size_t scores_ = 0;
  size_t tile_heights_ = 0;  // The highest score of each tile in a row, if its dot products were 0.
  size_t scans_ = 0;
  size_t totals_ = 0;
  int64_t totals_size_ = 0;  // Of each Totals, in floats, as is the next.
  int64_t sums_offset_ = 0;
  size_t scratch_bytes_ = 0;
};

}  // namespace

Step attention_step(std::vector<Place> places, const ops::Attention& attention, const Kernels& kernels,
                    Precision precision) {
  const GemmKernel* rounding = precision == Precision::bf16 ? find_gemm(kernels, bfloat16, bfloat16) : nullptr;
  const auto program =
      std::make_shared<const AttentionProgram>(AttentionProgram{{attention.modifier, kernels},
                                                                attention.zeroes_nan_weights,
                                                                rounding != nullptr ? rounding : kernels.float_gemm});
  return make_step<AttentionTask>("attention", std::move(places), program);
}

}  // namespace weft::cpu
