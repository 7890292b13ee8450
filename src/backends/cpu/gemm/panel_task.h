// What products of every type share. The result is some matrices, each cut into blocks of rows and panels of columns.
// A row of the image is found through a pointer for each tap, so a convolution never unfolds it.
#pragma once

#include "backends/cpu/steps/contraction.h"
#include "base/arithmetic.h"

namespace weft::cpu {

class PanelTask : public ContractionTask {
 public:
  double operations() const final;
  void run(const Frame& frame) final;

 protected:
  // Some rows of a matrix, and some of its panels.
  struct Part {
    int64_t matrix;
    Offsets offsets;  // Of the matrix.
    int64_t first_row;
    int64_t rows;
    int64_t first_panel;
    int64_t end_panel;
  };

  // A derived task then sets the taps, the depth and the panels, and calls divide_work().
  PanelTask(const Binder& binder, std::span<const Place> places, const Contraction& sums);

  // The rows of a block if the step were bound whole. What changes the result's bits is chosen by this, since how a
  // step is cut depends on the number of threads.
  static int64_t uncut_rows(const Binder& binder, const Contraction& sums);
  // If it `copies_operands`, as the matrix unit needs, each part repeats some of that work, and there are few parts.
  void divide_work(int threads, bool copies_operands);
  virtual void multiply(const Frame& frame, const Part& part, std::byte* scratch) const = 0;

  int64_t length() const { return std::ssize(taps_) * depth_; }
  int64_t block_rows() const { return divide_up(rows_.size, row_blocks_); }
  size_t table_bytes() const;

  // table[tap * part.rows + row] is where that tap of that row starts, or `padding`.
  template <class T, class Pointer>
  void find_rows(const T* image, const T* padding, const Part& part, Pointer* table) const {
    const Loop& line = pixels_.back();
    for (int64_t row = 0; row < part.rows;) {
      const int64_t pixels = std::min(part.rows - row, line.size - (part.first_row + row) % line.size);
      const Offsets start = advanced(part.offsets, offsets_at(pixels_, part.first_row + row));
      for (size_t tap = 0; tap < taps_.size(); ++tap) {
        Pointer* pointers = table + tap * part.rows + row;
        const auto is_padding = [&](int64_t pixel) {
          return !is_inside(advanced(start, line.strides, pixel), taps_[tap]);
        };
        // The pixels inside the image are one run.
        int64_t begin = 0;
        int64_t end = pixels;
        while (is_padded() && begin < end && is_padding(begin)) pointers[begin++] = padding;
        while (is_padded() && begin < end && is_padding(end - 1)) pointers[--end] = padding;
        const int64_t offset = start[lhs_tensor] + taps_[tap][lhs_tensor];
        for (int64_t pixel = begin; pixel < end; ++pixel)
          pointers[pixel] = image + (offset + pixel * line.strides[lhs_tensor]);
      }
      row += pixels;
    }
  }

  Loop rows_;  // In the result and the residual.
  Loop columns_;
  BudgetedVector<Offsets> taps_;
  int64_t depth_ = 1;  // Contiguous elements in each tap.
  int64_t width_ = 0;  // Of a panel.

 private:
  static constexpr int64_t max_block_rows = 256;

  Nest matrices_;
  Nest pixels_;  // The rows, in the image.
  int64_t panels_ = 0;
  int64_t row_blocks_ = 1;
  int64_t panel_groups_ = 1;
};

// `nest` with only the strides that locate the image, or only the others.
Nest of_image(Nest nest, bool is_kept = true);

}  // namespace weft::cpu
