#include <algorithm>
#include <cstring>

#include "backends/cpu/steps/evaluator.h"
#include "backends/cpu/steps/primitives.h"
#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

// Combines many vectors of one length. Like the digits of a counter, each level takes a few totals of the level below.
class Cascade {
 public:
  static constexpr int levels = 5;
  static constexpr size_t scratch_bytes = levels * Evaluator::buffer_bytes;

  Cascade(ElementKernel combine, int64_t length, int64_t element_size, std::byte* scratch)
      : combine_(combine), length_(length), bytes_(length * element_size), scratch_(scratch) {}

  void add(const std::byte* term) {
    constexpr int radix = 64;
    merge(term, 0);
    for (int level = 0; level + 1 < levels && counts_[level] == radix; ++level) carry(level);
  }

  // At least one term must have been added.
  const std::byte* finish() {
    int top = levels - 1;
    while (counts_[top] == 0) --top;
    for (int level = 0; level < top; ++level) {
      if (counts_[level] > 0) carry(level);
    }
    return total_of(top);
  }

 private:
  std::byte* total_of(int level) const { return scratch_ + level * Evaluator::buffer_bytes; }

  void merge(const std::byte* term, int level) {
    if (counts_[level]++ == 0) {
      std::memcpy(total_of(level), term, bytes_);
    } else {
      const std::array<Stream, 2> arguments{{{total_of(level)}, {term}}};
      combine_(arguments.data(), total_of(level), length_);
    }
  }

  void carry(int level) {
    counts_[level] = 0;
    merge(total_of(level), level + 1);
  }

  ElementKernel combine_;
  int64_t length_;
  size_t bytes_;
  std::byte* scratch_;
  std::array<int64_t, levels> counts_{};
};

// Results are computed a block at a time, as the combination of many terms.
class ReduceTask final : public Task {
 public:
  ReduceTask(const Binder& binder, std::span<const Place> places, const std::shared_ptr<const ElementProgram>& program,
             ir::Combiner combiner, const Order& order)
      : evaluator_(binder, places, program),
        result_(binder.origin(places[0])),
        source_(binder.origin(places[1])),
        copy_(binder.kernels.copy(result_.element_size)),
        combine_(binder.kernels.element(scalar_op(combiner), program->type)) {
    identity(combiner, program->type).store(identity_.data());
    Order kept = order;
    const auto rest = std::ranges::stable_partition(kept, [&](int axis) { return axis < places[0].rank(); });
    Nest inner = merged(binder.nest(places, rest));
    kept.erase(rest.begin(), rest.end());
    Nest outer = merged(binder.nest(places, kept));

    const bool only_reads = program->calls.empty() && program->result == 0;
    const auto lies_along = [&](const Loop& loop) {
      return loop.strides[1] == 1 && source_.storage != Place::positions;
    };
    if (suits_folding(outer, inner, program->type == float32 && combiner == ir::Combiner::sum ? 8 : 16)) {
      terms_.columns = take_innermost(inner);
      const bool is_greatest_magnitude = combiner == ir::Combiner::max && places.size() == 2 &&
                                         program->calls.size() == 1 && program->calls[0].arguments[0] == 0 &&
                                         program->calls[0].kernel == binder.kernels.element(ScalarOp::abs, float32);
      const bool is_in_place = (only_reads || is_greatest_magnitude) && lies_along(terms_.columns);
      fold_ = is_in_place && is_greatest_magnitude ? binder.kernels.greatest_magnitude
                                                   : binder.kernels.reduce(scalar_op(combiner), program->type);
      term_ = is_in_place ? Term::rows_in_place : Term::rows;
      // Wider vectors take longer blocks for the same rounding error.
      const int64_t block_terms = int64_t{256} * (is_in_place ? std::max(binder.kernels.lanes, 4) : 4);
      terms_.block_columns = std::min(terms_.columns.size, block_terms);
      results_.rows = take_innermost(outer);
      results_.block_rows =
          std::min(Evaluator::capacity * (is_in_place ? 8 : 1) / terms_.block_columns, Evaluator::capacity);
      results_.outer = std::move(outer);
    } else {
      results_ = cut_into_blocks(outer, Evaluator::capacity);
      const bool has_words = program->type == float32 || program->type == int32;
      if (has_words && only_reads && lies_along(results_.columns) && results_.block_columns >= 16) {
        fold_ = binder.kernels.reduce_columns(scalar_op(combiner), program->type);
        term_ = Term::columns_in_place;
        terms_.columns = take_innermost(inner);
        // Rows that lie far apart are each a stream from memory, and the processor follows only a few.
        const bool are_near = std::abs(terms_.columns.strides[1]) <= 256;
        terms_.block_columns = std::clamp<int64_t>(terms_.columns.size, 1, are_near ? 32 : 8);
      } else if (has_words && !inner.empty() && results_.columns.strides[1] == 1 && results_.block_columns >= 16 &&
                 results_[0].elements() <= Evaluator::capacity / 2) {
        fold_ = binder.kernels.reduce_columns(scalar_op(combiner), program->type);
        term_ = Term::columns;
        terms_.columns = take_innermost(inner);
        terms_.block_columns = std::clamp(std::min(terms_.columns.size, Evaluator::capacity / results_.block_columns),
                                          int64_t{1}, int64_t{64});
      }
    }
    terms_.outer = std::move(inner);

    const int64_t length = results_[0].elements();
    const int64_t work = terms_.count() * length * terms_.block_columns;
    // Too few blocks to share: the terms are cut into parts, by a rule that does not know the number of threads.
    if (results_.count() < 8) parts_ = std::clamp(std::min(work >> 16, terms_.count()), int64_t{1}, int64_t{32});
    partial_bytes_ = round_up(length * result_.element_size, Memory::alignment);
    if (parts_ > 1) partial_results_ = Memory(results_.count() * parts_ * partial_bytes_);
    cycles_ = static_cast<double>(work) / static_cast<double>(parts_) * (program->cycles + 0.3);
  }

  size_t scratch_bytes() const override { return own_scratch + evaluator_.scratch_bytes(); }

  void run(const Frame& frame) override {
    frame.share(results_.count() * parts_, cycles_, [&](int64_t begin, int64_t end, std::byte* scratch) {
      const Loop& columns = term_ == Term::rows ? terms_.columns : results_.columns;
      const Loop& rows = term_ == Term::columns ? terms_.columns : results_.rows;
      Evaluator::Pass pass(evaluator_, frame, rows, columns, scratch + own_scratch);
      const int64_t terms = terms_.count();
      for (int64_t item = begin; item < end; ++item) {
        const Block block = results_[parts_ == 1 ? item : item / parts_];
        if (parts_ == 1) {
          store(frame, block, terms > 0 ? combine_terms(frame, pass, block, 0, terms, scratch) : nullptr);
        } else {
          const int64_t part = item % parts_;
          const std::byte* total =
              combine_terms(frame, pass, block, terms * part / parts_, terms * (part + 1) / parts_, scratch);
          std::memcpy(partial_result(item), total, block.elements() * result_.element_size);
        }
      }
    });
    for (int64_t index = 0; parts_ > 1 && index < results_.count(); ++index) {
      Cascade cascade(combine_, results_[index].elements(), result_.element_size, frame.scratch);
      for (int64_t part = 0; part < parts_; ++part) cascade.add(partial_result(index * parts_ + part));
      store(frame, results_[index], cascade.finish());
    }
  }

 private:
  enum class Term : uint8_t {
    block,             // A block of the formula.
    rows,              // The reduction of each row of a block that runs along a reduced loop.
    rows_in_place,     // The same, where the formula only reads a tensor that is contiguous there.
    columns_in_place,  // A few blocks of such a tensor, combined.
    columns,           // The same for a formula, whose blocks would be too small to evaluate one by one.
  };

  static constexpr size_t own_scratch = Cascade::scratch_bytes + 2 * Evaluator::buffer_bytes;

  static bool suits_folding(const Nest& outer, const Nest& inner, int64_t shortest_row) {
    if (inner.empty() || iterations(inner) == 0) return false;
    if (iterations(outer) < 8) return true;
    const auto is_dense = [](int64_t stride) { return stride == 1; };
    return inner.back().size >= shortest_row && std::ranges::any_of(inner.back().strides, is_dense) &&
           std::none_of(outer.back().strides.begin() + 1, outer.back().strides.begin() + 2, is_dense);
  }

  const std::byte* combine_terms(const Frame& frame, Evaluator::Pass& pass, const Block& block, int64_t begin,
                                 int64_t end, std::byte* scratch) const {
    std::byte* values = scratch + Cascade::scratch_bytes;
    std::byte* folded = values + Evaluator::buffer_bytes;
    const int64_t width = result_.element_size;
    const auto evaluate = [&](int64_t index) -> const std::byte* {
      const Block term = terms_[index];
      const Block source{index == 0 ? block.offsets : advanced(block.offsets, term.offsets), block.rows,
                         block.columns * term.columns};
      if (term_ == Term::block) return pass.evaluate(source, values);
      const std::byte* first = frame.address(source_) + source.offsets[1] * width;
      const int64_t row_stride = results_.rows.strides[1];
      if (term_ == Term::rows)
        fold_(pass.evaluate(source, values), source.columns, source.rows, source.columns, folded);
      if (term_ == Term::rows_in_place) fold_(first, row_stride, source.rows, source.columns, folded);
      for (int64_t row = 0; term_ == Term::columns_in_place && row < block.rows; ++row) {
        fold_(first + row * row_stride * width, terms_.columns.strides[1], term.columns, block.columns,
              folded + row * block.columns * width);
      }
      for (int64_t row = 0; term_ == Term::columns && row < block.rows; ++row) {
        const Block terms{row == 0 ? source.offsets : advanced(source.offsets, results_.rows.strides, row),
                          term.columns, block.columns};
        fold_(pass.evaluate(terms, values), terms.columns, terms.rows, terms.columns,
              folded + row * block.columns * width);
      }
      return folded;
    };
    if (end - begin == 1) return evaluate(begin);
    Cascade cascade(combine_, block.elements(), width, scratch);
    for (int64_t index = begin; index < end; ++index) cascade.add(evaluate(index));
    return cascade.finish();
  }

  // Null stands for the identity.
  void store(const Frame& frame, const Block& block, const std::byte* totals) const {
    copy_(totals != nullptr ? Plane<const void*>{totals, block.columns, 1} : Plane<const void*>{identity_.data(), 0, 0},
          {frame.address(result_) + block.offsets[0] * result_.element_size, results_.rows.strides[0],
           results_.columns.strides[0]},
          block.rows, block.columns);
  }

  std::byte* partial_result(int64_t item) const { return partial_results_.data() + item * partial_bytes_; }

  Evaluator evaluator_;
  Origin result_;
  Origin source_;  // The first operand.
  CopyKernel copy_;
  ElementKernel combine_;
  ReduceKernel fold_ = nullptr;
  Term term_ = Term::block;
  std::array<std::byte, sizeof(int64_t)> identity_{};
  Blocks results_;
  Blocks terms_;
  int64_t parts_ = 1;
  int64_t partial_bytes_ = 0;
  Memory partial_results_;
  double cycles_ = 0;
};

class ScanTask final : public Task {
 public:
  ScanTask(const Binder& binder, std::span<const Place> places, const ir::Scan& scan)
      : kernel_(binder.kernels.scan(scalar_op(scan.combiner), places[0].type)),
        result_(binder.origin(places[0])),
        input_(binder.origin(places[1])),
        along_(binder.nest(places, std::array{scan.axis})[0]),
        exclusive_(scan.exclusive) {
    identity(scan.combiner, places[0].type).store(identity_.data());
    if (scan.reversed) {
      result_.offset += (along_.size - 1) * along_.strides[0];
      input_.offset += (along_.size - 1) * along_.strides[1];
      along_.strides = advanced({}, along_.strides, -1);
    }
    Order others = order_of(places[0]);
    std::erase(others, scan.axis);
    lines_.outer = merged(binder.nest(places, others));
    lines_.columns = take_innermost(lines_.outer);
    // Lines that lie side by side fill vectors. Others are taken a few at a time, to hide the latency of each.
    const bool are_adjacent = lines_.columns.strides[0] == 1 && lines_.columns.strides[1] == 1;
    lines_.block_columns = are_adjacent ? Kernels::max_scan_lines : 4;
  }

  void run(const Frame& frame) override {
    const auto cycles = static_cast<double>(along_.size * lines_[0].columns);
    frame.share(lines_.count(), cycles, [&](int64_t begin, int64_t end, std::byte*) {
      const Offsets& across = lines_.columns.strides;
      for (int64_t index = begin; index < end; ++index) {
        const Block block = lines_[index];
        kernel_({frame.address(input_) + block.offsets[1] * input_.element_size, along_.strides[1], across[1]},
                {frame.address(result_) + block.offsets[0] * result_.element_size, along_.strides[0], across[0]},
                along_.size, block.columns, identity_.data(), exclusive_);
      }
    });
  }

 private:
  ScanKernel kernel_;
  Origin result_;
  Origin input_;
  Loop along_;
  Blocks lines_;
  alignas(int64_t) std::array<std::byte, sizeof(int64_t)> identity_{};
  bool exclusive_;
};

}  // namespace

Step reduce_step(const Place& result, const Formula& formula, ir::Combiner combiner, const Order& order,
                 const Kernels& kernels) {
  std::vector<Place> places = formula.operands;
  places.insert(places.begin(), result);
  return make_step<ReduceTask>("reduce", std::move(places), std::make_shared<const ElementProgram>(formula, kernels),
                               combiner, order);
}

Step scan_step(const Place& result, const Place& input, const ir::Scan& scan) {
  return make_step<ScanTask>("scan", {result, input}, scan);
}

}  // namespace weft::cpu
