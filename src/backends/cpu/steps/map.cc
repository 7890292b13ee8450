#include <algorithm>
#include <ranges>

#include "backends/cpu/steps/evaluator.h"
#include "backends/cpu/steps/primitives.h"

namespace weft::cpu {
namespace {

// Rows at least this long are worth a block each, which spares gathering the operands that are not one run.
constexpr int64_t long_row = 256;

class MapTask final : public Task {
 public:
  MapTask(const Binder& binder, std::span<const Place> places, const std::shared_ptr<const ElementProgram>& program)
      : evaluator_(binder, places, program),
        result_(binder.origin(places[0])),
        blocks_(cut_into_blocks(binder.nest(places, order_of(places[0])), Evaluator::capacity)) {
    const Loop& columns = blocks_.columns;
    if (columns.size >= long_row && columns.strides[0] == 1 && evaluator_.is_unbuffered(columns)) {
      blocks_.block_rows = 1;
      blocks_.block_columns = std::min(columns.size, 8 * Evaluator::capacity);
    }
    // A parameter for each row is then one number.
    const auto is_by_row = [&](int tensor) {
      return columns.strides[tensor] == 0 && blocks_.rows.strides[tensor] != 0;
    };
    const auto operands = std::views::iota(1, static_cast<int>(places.size()));
    if (columns.size >= long_row && std::ranges::any_of(operands, is_by_row)) blocks_.block_rows = 1;
    // Parameters that are spread over short rows stay in their buffers while the items of a batch take turns.
    const auto is_spread = [&](int tensor) { return is_by_row(tensor) && blocks_.outer.back().strides[tensor] == 0; };
    if (blocks_.block_rows > 1 && blocks_.outer.size() == 1 && std::ranges::any_of(operands, is_spread)) {
      items_ = blocks_.outer.back().size;
      blocks_.block_rows /= 2;  // So that those buffers stay in the first-level cache too.
    }
    count_ = blocks_.count();
    cycles_ = static_cast<double>(blocks_[0].elements()) * (program->cycles + 0.3);
  }

  size_t scratch_bytes() const override { return Evaluator::buffer_bytes + evaluator_.scratch_bytes(); }

  void run(const Frame& frame) override {
    frame.share(count_, cycles_, [&](int64_t begin, int64_t end, std::byte* scratch) {
      Evaluator::Pass pass(evaluator_, frame, blocks_.rows, blocks_.columns, scratch + Evaluator::buffer_bytes);
      const auto store = [&](const Block& block) { pass.store(block, result_, scratch); };
      if (items_ == 1) return blocks_.for_each(begin, end, store);
      for (int64_t index = begin; index < end; ++index)
        store(blocks_[index % items_ * (count_ / items_) + index / items_]);
    });
  }

 private:
  Evaluator evaluator_;
  Origin result_;
  Blocks blocks_;
  int64_t count_ = 0;
  int64_t items_ = 1;
  double cycles_ = 0;
};

}  // namespace

Step map_step(const Place& result, const Formula& formula, const Kernels& kernels) {
  std::vector<Place> places = formula.operands;
  places.insert(places.begin(), result);
  return make_step<MapTask, Cut::rows>("map", std::move(places),
                                       std::make_shared<const ElementProgram>(formula, kernels));
}

}  // namespace weft::cpu
