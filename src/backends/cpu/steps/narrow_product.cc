#include "backends/cpu/steps/narrow_product.h"

#include <algorithm>

#include "backends/cpu/steps/evaluator.h"
#include "backends/cpu/steps/panel_task.h"
#include "backends/cpu/steps/passage.h"

namespace weft::cpu {
namespace {

// Keeps as rows only the loops along which every tensor of the finish has one stride.
Sums with_even_rows(const Binder& binder, std::span<const Place> finish, Sums sums) {
  while (merged(binder.nest(finish, sums.rows)).size() > 1) {
    sums.outer.push_back(sums.rows.front());
    sums.rows.erase(sums.rows.begin());
  }
  return sums;
}

class NarrowProductTask final : public PanelTask {
 public:
  // `finish` is the result and the operands of the formula.
  NarrowProductTask(const Binder& binder, std::span<const Place> finish, const NarrowProduct& product, const Sums& sums,
                    std::shared_ptr<const ElementProgram> program, std::optional<PassagePlan> passage)
      : PanelTask(binder, sums),
        kernels_(binder.kernels.narrow()),
        element_size_(product.packing.element_size),
        kernel_(product.packing.is_depthwise ? kernels_.depthwise_bytes
                                             : (element_size_ == 1 ? kernels_.bytes : kernels_.bfloat16)),
        evaluator_(binder, finish, std::move(program)),
        passage_(std::move(passage)),
        pass_(binder.kernels.pass),
        sums_operand_(product.sums_operand),
        result_(binder.origin(finish[0])),
        finish_matrices_(binder.nest(finish, sums.outer)),
        finish_columns_(binder.nest(finish, std::array{sums.column})[0]) {
    Nest rows = merged(binder.nest(finish, sums.rows));
    finish_rows_ = take_innermost(rows);
    for (const Place& place : finish.subspan(1)) operands_.push_back(binder.origin(place));
    taps_ = list_offsets(of_image(binder.nest(sums.places, product.packing.taps)));
    depth_ = iterations(binder.nest(sums.places, product.packing.depth));
    packed_length_ = std::ssize(taps_) * round_up(depth_, product.packing.group()) * element_size_;
    width_ = kernels_.panel_width();
    if (is_padded())
      padding_.resize(product.packing.is_depthwise ? columns_.size : depth_ * element_size_, product.padding);
    divide_work(binder.threads);
  }

  DataType factor_type() const override { return element_size_ == 1 ? int8 : bfloat16; }
  size_t scratch_bytes() const override {
    return table_bytes() + 2 * Evaluator::buffer_bytes + evaluator_.scratch_bytes();
  }

 private:
  // Fills the table of rows, and gives the matrix's first panel.
  template <class T>
  const int8_t* find_operands(const Frame& frame, const Part& part, const void** table) const {
    find_rows<T>(address<T>(frame, sum_image, {}), reinterpret_cast<const T*>(padding_.data()), part, table);
    return reinterpret_cast<const int8_t*>(address<T>(frame, sum_weights, part.offsets));
  }

  void multiply(const Frame& frame, const Part& part, std::byte* scratch) const override {
    auto* table = reinterpret_cast<const void**>(scratch);
    const int8_t* panels =
        element_size_ == 1 ? find_operands<uint8_t>(frame, part, table) : find_operands<uint16_t>(frame, part, table);
    auto* sums = reinterpret_cast<int32_t*>(scratch + table_bytes());
    std::byte* spare = scratch + table_bytes() + Evaluator::buffer_bytes;
    Evaluator::Pass pass(evaluator_, frame, finish_rows_, finish_columns_, spare + Evaluator::buffer_bytes);
    pass.supply(sums_operand_, sums);

    const int64_t share = divide_up(width_ * packed_length_, part.rows);
    const Offsets first = advanced(offsets_at(finish_matrices_, part.matrix), finish_rows_.strides, part.first_row);
    for (int64_t column = part.first_panel * width_; column < part.end_panel * width_; column += width_) {
      const int64_t columns = std::min(width_, columns_.size - column);
      const NarrowKernel kernel = kernel_(static_cast<int>(divide_up(columns, kernels_.lanes)));
      const int8_t* weights = panels + column * packed_length_;
      const Offsets top = advanced(first, finish_columns_.strides, column);
      const int64_t step = (passage_ ? 2 : 1) * block_sums / columns / whole_tiles * whole_tiles;
      for (int64_t row = 0, rows = 0; row < part.rows; row += rows) {
        rows =
            part.rows - row < step + whole_tiles / 2 ? part.rows - row : step;  // A few last rows would be slow alone.
        kernel({table + row, part.rows, column, std::ssize(taps_), depth_ * element_size_, weights, sums, rows, columns,
                weights + width_ * packed_length_ + row * share, share});
        const Block block{advanced(top, finish_rows_.strides, row), rows, columns};
        passage_ ? pass_on(frame, block, sums) : pass.store(block, result_, spare);
      }
    }
  }

  void pass_on(const Frame& frame, const Block& block, const int32_t* sums) const {
    const auto plane = [&](const Origin& origin, size_t tensor) {
      return Plane<void*>{frame.address(origin) + block.offsets[tensor] * origin.element_size,
                          finish_rows_.strides[tensor], finish_columns_.strides[tensor]};
    };
    std::array<Passage::Stage, PassagePlan::max_stages> stages;
    size_t count = 0;
    for (const auto& [stage, operand, number] : passage_->stages) {
      stages[count] = stage;
      stages[count].operand = {&number, 0, 0};
      if (operand >= 0) {
        const auto [data, row_stride, column_stride] = plane(operands_[operand], operand + 1);
        stages[count].operand = {data, row_stride, column_stride};
      }
      ++count;
    }
    pass_({std::span(stages).first(count), sums, plane(result_, 0), passage_->type, block.rows, block.columns});
  }

  // Few enough that a finish in int64, with several terms for each column, stays in the first-level cache.
  static constexpr int64_t block_sums = 768;
  static constexpr int64_t whole_tiles = 12;  // Rows, on every instruction set.

  const NarrowKernels& kernels_;
  int64_t element_size_;
  NarrowKernel (*kernel_)(int vectors);
  int64_t packed_length_ = 0;  // Of a column, in bytes.
  std::vector<uint8_t> padding_;

  Evaluator evaluator_;
  std::optional<PassagePlan> passage_;  // Which then takes the place of the evaluator.
  void (*pass_)(const Passage&);
  std::vector<Origin> operands_;
  int sums_operand_;
  Origin result_;
  Nest finish_matrices_;
  Loop finish_rows_;
  Loop finish_columns_;
};

}  // namespace

Step narrow_product_step(const NarrowProduct& product, const Formula& finish, const Kernels& kernels) {
  std::vector<Place> places = finish.operands;
  places.insert(places.begin(), product.sums.places[sum_result]);
  const size_t finish_count = places.size();
  places.insert(places.end(), {product.sums.places[sum_image], product.sums.places[sum_weights]});
  const auto bind = [product, finish_count, passage = plan_passage(finish, product.sums_operand, product.sums.column),
                     program = std::make_shared<const ElementProgram>(finish, kernels)](
                        const Binder& binder, std::span<const Place> all) -> std::unique_ptr<Task> {
    const std::span<const Place> own = all.first(finish_count);
    return std::make_unique<NarrowProductTask>(binder, own, product, with_even_rows(binder, own, product.sums), program,
                                               passage);
  };
  const std::string_view name = product.packing.element_size == 1 ? "int8 product" : "bf16 product";
  return {product.packing.is_depthwise ? "int8 depthwise" : name, std::move(places), bind};
}

}  // namespace weft::cpu
