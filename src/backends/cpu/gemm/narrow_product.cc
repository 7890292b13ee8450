#include "backends/cpu/gemm/narrow_product.h"

#include <algorithm>

#include "backends/cpu/gemm/panel_task.h"
#include "backends/cpu/steps/evaluator.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// Keeps as rows only the loops along which every tensor of the finish has one stride.
Contraction with_even_rows(const Binder& binder, std::span<const Place> finish, Contraction sums) {
  while (merged(binder.nest(finish, sums.rows)).size() > 1) {
    sums.outer.push_back(sums.rows.front());
    sums.rows.erase(sums.rows.begin());
  }
  return sums;
}

class NarrowProductTask final : public PanelTask {
 public:
  // `finish` is the result and the operands of the formula. They and `sums` may be a part of the product.
  NarrowProductTask(const Binder& binder, std::span<const Place> finish, const NarrowProduct& product,
                    const Contraction& sums, std::shared_ptr<const ElementProgram> program)
      : PanelTask(binder, sums.places, sums),
        kernels_(binder.kernels.narrow()),
        element_size_(product.packing.element_size),
        kernel_(product.packing.is_depthwise ? kernels_.depthwise_bytes
                                             : (element_size_ == 1 ? kernels_.bytes : kernels_.bfloat16)),
        passage_(product.passage),
        pass_(binder.kernels.pass),
        sums_operand_(product.sums_operand),
        result_(binder.origin(finish[0])),
        finish_matrices_(binder.nest(finish, sums.outer)),
        finish_columns_(binder.nest(finish, std::array{sums.column})[0]) {
    if (!passage_) evaluator_.emplace(binder, finish, std::move(program));
    Nest rows = merged(binder.nest(finish, sums.rows));
    finish_rows_ = take_innermost(rows);
    for (const Place& place : finish.subspan(1)) operands_.push_back(binder.origin(place));
    taps_ = list_offsets(of_image(binder.nest(sums.places, product.packing.taps)));
    depth_ = iterations(binder.nest(sums.places, product.packing.depth));
    const int64_t terms = std::ssize(taps_) * round_up(depth_, product.packing.group());
    packed_length_ = round_up(terms, product.packing.length_multiple) * element_size_;
    const int64_t height = uncut_rows(binder, product.sums);
    const bool fills_slabs = height >= 4 && terms * element_size_ >= 16 && height * columns_.size >= 256;
    if (fills_slabs && !product.packing.is_depthwise) unit_ = binder.kernels.matrix_unit;
    if (kernel_ == kernels_.bytes && kernels_.stage_rows != nullptr)
      staged_words_ = terms / NarrowPanel::word * kernels_.staged_parts + 1;
    width_ = kernels_.panel_width();
    if (is_padded())
      padding_.resize(product.packing.is_depthwise ? columns_.size : depth_ * element_size_, product.padding);
    divide_work(binder.threads, unit_ != nullptr || staged_words_ > 0);
  }

  Arithmetic arithmetic() const override { return {element_size_ == 1 ? int8 : bfloat16, unit_ != nullptr ? 1 : 0}; }
  size_t scratch_bytes() const override {
    return table_bytes() + slab_bytes() + 2 * Evaluator::buffer_bytes + (evaluator_ ? evaluator_->scratch_bytes() : 0);
  }

 private:
  // For a copy of a block's rows.
  size_t slab_bytes() const {
    if (unit_ != nullptr) return round_up(block_rows(), MatrixUnit::side) * packed_length_;
    return round_up(block_rows() * staged_words_ * NarrowPanel::word, Memory::alignment);
  }

  // A few last rows would be slow alone.
  int64_t rows_at_once(int64_t left, int64_t columns) const {
    const int64_t step = (passage_ ? 2 : 1) * block_sums / columns / whole_tiles * whole_tiles;
    return left < step + whole_tiles / 2 ? left : step;
  }

  // Fills the table of rows, and gives the matrix's first panel.
  template <class T>
  const int8_t* find_operands(const Frame& frame, const Part& part, const void** table) const {
    find_rows<T>(address<T>(frame, lhs_tensor, {}), reinterpret_cast<const T*>(padding_.data()), part, table);
    return reinterpret_cast<const int8_t*>(address<T>(frame, rhs_tensor, part.offsets));
  }

  using Stages = std::array<Passage::Stage, PassagePlan::max_stages>;

  Passage passage_at(const PassagePlan& plan, const Frame& frame, const Offsets& corner, Stages& stages) const {
    const auto plane = [&](const Origin& origin, size_t tensor) {
      return Plane<void*>{frame.address(origin) + corner[tensor] * origin.element_size, finish_rows_.strides[tensor],
                          finish_columns_.strides[tensor]};
    };
    size_t count = 0;
    for (const auto& [stage, operand, number] : plan.stages) {
      stages[count] = stage;
      stages[count].operand = {&number, 0, 0};
      if (operand >= 0) {
        const auto [data, row_stride, column_stride] = plane(operands_[operand], operand + 1);
        stages[count].operand = {data, row_stride, column_stride};
      }
      ++count;
    }
    return {std::span(stages).first(count), nullptr, plane(result_, 0), plan.type, 0, 0, 0, 0};
  }

  void multiply(const Frame& frame, const Part& part, std::byte* scratch) const override {
    auto* sums = reinterpret_cast<int32_t*>(scratch);
    std::byte* spare = scratch + Evaluator::buffer_bytes;
    std::byte* own = spare + Evaluator::buffer_bytes;
    const Offsets corner = advanced(offsets_at(finish_matrices_, part.matrix), finish_rows_.strides, part.first_row);
    if (passage_) {
      Stages stages;
      const Passage passage = passage_at(*passage_, frame, corner, stages);
      sum_blocks(frame, part, sums, own, [&](int64_t row, int64_t column, const NarrowPanel& panel) {
        pass_({passage.stages, sums, passage.result, passage.type, row, column, panel.rows, panel.columns});
      });
    } else if (evaluator_) {
      Evaluator::Pass pass(*evaluator_, frame, finish_rows_, finish_columns_, own + table_bytes() + slab_bytes());
      pass.supply(sums_operand_, sums);
      sum_blocks(frame, part, sums, own, [&](int64_t row, int64_t column, const NarrowPanel& panel) {
        const Offsets first = advanced(advanced(corner, finish_rows_.strides, row), finish_columns_.strides, column);
        pass.store({first, panel.rows, panel.columns}, result_, spare);
      });
    }
  }

  // Calls finish(row, column, panel) as each block of sums is ready.
  template <class Finisher>
  void sum_blocks(const Frame& frame, const Part& part, int32_t* sums, std::byte* scratch,
                  const Finisher& finish) const {
    auto* table = reinterpret_cast<const void**>(scratch);
    const int8_t* panels =
        element_size_ == 1 ? find_operands<uint8_t>(frame, part, table) : find_operands<uint16_t>(frame, part, table);
    const int64_t panel_bytes = width_ * packed_length_;
    NarrowPanel panel{table, part.rows, 0, std::ssize(taps_), depth_ * element_size_,           panels,
                      sums,  0,         0, nullptr,           divide_up(panel_bytes, part.rows)};
    // Each row of a panel fetches its share of the one that is `lead` further on.
    const auto aim = [&](int64_t row, int64_t number, int64_t lead) {
      panel.a = table + row;
      panel.a_offset = number * width_;
      panel.b = panels + number * panel_bytes;
      panel.columns = std::min(width_, columns_.size - number * width_);
      panel.prefetch = panel.b + lead * panel_bytes + row * panel.prefetch_share;
    };
    if (unit_ == nullptr) {
      auto* staged = reinterpret_cast<uint32_t*>(scratch + table_bytes());
      panel.rows = part.rows;
      if (staged_words_ > 0) kernels_.stage_rows(panel, staged);
      for (int64_t number = part.first_panel; number < part.end_panel; ++number) {
        for (int64_t row = 0; row < part.rows; row += panel.rows) {
          aim(row, number, 1);
          panel.staged = staged + row * staged_words_;
          panel.rows = rows_at_once(part.rows - row, panel.columns);
          kernel_(static_cast<int>(divide_up(panel.columns, kernels_.lanes)))(panel);
          finish(row, number * width_, panel);
        }
      }
      return;
    }
    // A square's rows stay in the first-level cache while a group of panels passes.
    constexpr int64_t square = 2 * MatrixUnit::side;
    const int64_t group = std::max(group_bytes / panel_bytes, int64_t{1});
    const bool keeps_rows = part.first_panel + group < part.end_panel;
    unit_->claim();
    for (int64_t first = part.first_panel; first < part.end_panel; first += group) {
      for (int64_t row = 0; row < part.rows; row += square) {
        std::byte* slabs = scratch + table_bytes() + (keeps_rows ? row * packed_length_ : 0);
        panel.rows = std::min(square, part.rows - row);
        for (int64_t number = first; number < std::min(first + group, part.end_panel); ++number) {
          aim(row, number, group);
          if (number == part.first_panel) unit_->gather(panel, slabs);
          (element_size_ == 1 ? unit_->bytes : unit_->bfloat16)(panel, slabs);
          finish(row, number * width_, panel);
        }
      }
    }
    unit_->release();
  }

  static constexpr int64_t group_bytes = 96 << 10;
  // Few enough that a finish in int64, with several terms for each column, stays in the first-level cache.
  static constexpr int64_t block_sums = 768;
  static constexpr int64_t whole_tiles = 12;  // Rows, on every instruction set.

  const NarrowKernels& kernels_;
  int64_t element_size_;
  NarrowKernel (*kernel_)(int vectors);
  const MatrixUnit* unit_ = nullptr;  // Which then takes the place of that kernel.
  int64_t packed_length_ = 0;         // Of a column, in bytes.
  int64_t staged_words_ = 0;          // Of a row.
  std::vector<uint8_t> padding_;

  // There is one or the other.
  std::optional<Evaluator> evaluator_;
  std::optional<PassagePlan> passage_;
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
  places.insert(places.begin(), product.sums.places[result_tensor]);
  const auto bind = [product, whole = places, program = std::make_shared<const ElementProgram>(finish, kernels)](
                        const Binder& binder, std::span<const Place> all) -> std::unique_ptr<Task> {
    const std::span<const Place> own = all.first(whole.size());
    Contraction part = with_even_rows(binder, whole, product.sums);
    part.places[result_tensor] = own[0];
    std::ranges::copy(all.subspan(own.size()), part.places.begin() + lhs_tensor);
    return std::make_unique<NarrowProductTask>(binder, own, product, part, program);
  };
  places.insert(places.end(), product.sums.places.begin() + lhs_tensor, product.sums.places.end());
  const std::string_view name = product.packing.element_size == 1 ? "int8 product" : "bf16 product";
  return {.kernel = product.packing.is_depthwise ? "int8 depthwise" : name,
          .places = std::move(places),
          .bind = bind,
          .cut = Cut::bands};
}

}  // namespace weft::cpu
