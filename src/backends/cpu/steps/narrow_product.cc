#include "backends/cpu/steps/narrow_product.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/steps/evaluator.h"
#include "backends/cpu/steps/panel_task.h"

namespace weft::cpu {
namespace {

int64_t width_of_panels(const NarrowKernels& kernels) { return int64_t{kernels.lanes} * kernels.panel_vectors; }

class Packer {
 public:
  Packer(const Binder& binder, const Place& weights, const Order& matrices, const NarrowPacking& packing)
      : kernels_(binder.kernels.narrow()),
        matrices_(binder.nest({&weights, 1}, matrices)),
        columns_(binder.nest({&weights, 1}, std::array{packing.column})[0]),
        group_(packing.group()),
        element_size_(packing.element_size) {
    const Nest taps = binder.nest({&weights, 1}, packing.taps);
    const Nest depth = merged(binder.nest({&weights, 1}, packing.depth));
    for (int64_t tap = 0; tap < iterations(taps); ++tap) {
      for (int64_t term = 0; term < round_up(iterations(depth), group_); ++term) {
        terms_.push_back(term < iterations(depth) ? offsets_at(taps, tap)[0] + offsets_at(depth, term)[0] : absent);
      }
    }
  }

  void operator()(const std::byte* first, std::byte* packed) const {
    element_size_ == 1 ? pack<1>(first, packed) : pack<2>(first, packed);
  }

 private:
  static constexpr int64_t absent = INT64_MIN;

  template <int64_t size>
  void pack(const std::byte* first, std::byte* packed) const {
    for (int64_t matrix = 0; matrix < iterations(matrices_); ++matrix) {
      for (int64_t column = 0; column < columns_.size; column += width_of_panels(kernels_)) {
        packed = pack_panel<size>(first + (offsets_at(matrices_, matrix)[0] + column * columns_.strides[0]) * size,
                                  std::min(width_of_panels(kernels_), columns_.size - column), packed);
      }
    }
  }

  template <int64_t size>
  std::byte* pack_panel(const std::byte* first, int64_t columns, std::byte* packed) const {
    const int64_t width = round_up(columns, kernels_.lanes);
    const int64_t stride = columns_.strides[0] * size;
    const int64_t step = group_ * size;
    std::fill_n(packed, width * std::ssize(terms_) * size, std::byte{});
    for (int64_t term = 0; term < std::ssize(terms_); ++term) {
      if (terms_[term] == absent) continue;
      const std::byte* from = first + terms_[term] * size;
      std::byte* to = packed + ((term - term % group_) * width + term % group_) * size;
      for (int64_t column = 0; column < columns; ++column)
        std::memcpy(to + column * step, from + column * stride, size);
    }
    return packed + width * std::ssize(terms_) * size;
  }

  const NarrowKernels& kernels_;
  Nest matrices_;
  Loop columns_;
  int64_t group_;
  int64_t element_size_;
  std::vector<int64_t> terms_;  // Where each lies in a column.
};

class PackingTask final : public Task {
 public:
  PackingTask(const Binder& binder, std::span<const Place> places, const Order& matrices, const NarrowPacking& packing)
      : pack_(binder, places[1], matrices, packing), to_(binder.origin(places[0])), from_(binder.origin(places[1])) {}

  void run(const Frame& frame) override { pack_(frame.address(from_), frame.address(to_)); }

 private:
  Packer pack_;
  Origin to_;
  Origin from_;
};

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
                    std::shared_ptr<const ElementProgram> program)
      : PanelTask(binder, sums),
        kernels_(binder.kernels.narrow()),
        element_size_(product.packing.element_size),
        kernel_(product.packing.is_depthwise ? kernels_.depthwise_bytes
                                             : (element_size_ == 1 ? kernels_.bytes : kernels_.bfloat16)),
        evaluator_(binder, finish, std::move(program)),
        sums_operand_(product.sums_operand),
        result_(binder.origin(finish[0])),
        finish_matrices_(binder.nest(finish, sums.outer)),
        finish_columns_(binder.nest(finish, std::array{sums.column})[0]) {
    Nest rows = merged(binder.nest(finish, sums.rows));
    finish_rows_ = take_innermost(rows);
    taps_ = list_offsets(of_image(binder.nest(sums.places, product.packing.taps)));
    depth_ = iterations(binder.nest(sums.places, product.packing.depth));
    packed_length_ = std::ssize(taps_) * round_up(depth_, product.packing.group()) * element_size_;
    width_ = width_of_panels(kernels_);
    if (is_padded())
      padding_.resize(product.packing.is_depthwise ? columns_.size : depth_ * element_size_, product.padding);
    divide_work(binder.threads);
  }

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

    const Offsets first = advanced(offsets_at(finish_matrices_, part.matrix), finish_rows_.strides, part.first_row);
    for (int64_t column = part.first_panel * width_; column < part.end_panel * width_; column += width_) {
      const int64_t columns = std::min(width_, columns_.size - column);
      const NarrowKernel kernel = kernel_(static_cast<int>(divide_up(columns, kernels_.lanes)));
      const int8_t* weights = panels + column * packed_length_;
      const Offsets top = advanced(first, finish_columns_.strides, column);
      const int64_t step = block_sums / columns / whole_tiles * whole_tiles;
      for (int64_t row = 0; row < part.rows; row += step) {
        const int64_t rows = std::min(step, part.rows - row);
        kernel(
            {table + row, part.rows, column, std::ssize(taps_), depth_ * element_size_, weights, sums, rows, columns});
        pass.store({advanced(top, finish_rows_.strides, row), rows, columns}, result_, spare);
      }
    }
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
  int sums_operand_;
  Origin result_;
  Nest finish_matrices_;
  Loop finish_rows_;
  Loop finish_columns_;
};

}  // namespace

void pack_narrow(const Binder& binder, const Place& weights, const Order& matrices, const NarrowPacking& packing,
                 const std::byte* first, std::byte* packed) {
  Packer(binder, weights, matrices, packing)(first, packed);
}

Step narrow_packing_step(const Place& packed, const Place& weights, const Order& matrices,
                         const NarrowPacking& packing) {
  return make_step<PackingTask>("pack", {packed, weights}, matrices, packing);
}

Step narrow_product_step(const NarrowProduct& product, const Formula& finish, const Kernels& kernels) {
  std::vector<Place> places = finish.operands;
  places.insert(places.begin(), product.sums.places[sum_result]);
  const size_t finish_count = places.size();
  places.insert(places.end(), {product.sums.places[sum_image], product.sums.places[sum_weights]});
  const auto bind = [product, finish_count, program = std::make_shared<const ElementProgram>(finish, kernels)](
                        const Binder& binder, std::span<const Place> all) -> std::unique_ptr<Task> {
    const std::span<const Place> own = all.first(finish_count);
    return std::make_unique<NarrowProductTask>(binder, own, product, with_even_rows(binder, own, product.sums),
                                               program);
  };
  const std::string_view name = product.packing.element_size == 1 ? "int8 product" : "bf16 product";
  return {product.packing.is_depthwise ? "int8 depthwise" : name, std::move(places), bind};
}

}  // namespace weft::cpu
