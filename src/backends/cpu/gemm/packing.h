// Packing B into the panels that gemm.h draws, for every type.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/steps/copy.h"

namespace weft::cpu {

// With this few columns, vectors run along K if the weights are contiguous there.
inline constexpr int64_t few_columns = 4;

// Columns are spread evenly over the panels, since a panel of one vector would keep few registers busy: where `nr` is
// four vectors, five vectors of columns are two panels of three.
int64_t panel_width(const GemmKernel& kernel, int64_t columns);

struct PanelLayout {
  int64_t width = 0;
  int64_t kr = 1;
  int64_t k_multiple = 1;
  int64_t element_size = sizeof(float);
};

// A row of B is an iteration of `taps` and then of `run`. The source's strides are those of the loops' first tensor.
class PanelPacker {
 public:
  PanelPacker(const Kernels& kernels, const PanelLayout& layout, const Nest& taps, const Nest& run,
              const Loop& columns);

  // `matrix` need not be aligned.
  void operator()(const void* matrix, int64_t panel, void* packed) const;
  int64_t panels() const { return divide_up(columns_.size, layout_.width); }
  int64_t panel_bytes() const { return rows_ * layout_.width * layout_.element_size; }

 private:
  static constexpr int64_t zero_row = INT64_MIN;

  template <int64_t size>
  void interleave(const std::byte* first, int64_t columns, std::byte* packed) const;

  PanelLayout layout_;
  Loop columns_;
  int64_t rows_;  // With the zeros.
  // With a `kr` of 1, a panel is a strided copy. Otherwise each row's offset in the source is listed.
  std::optional<Copier> whole_;
  std::optional<Copier> last_;
  std::vector<int64_t> row_offsets_;
};

// The loops of some weights that are packed for a kernel, one matrix after another.
struct Packing {
  const GemmKernel* kernel = nullptr;  // Which gives the panels' width.
  int64_t kr = 1;                      // In the weights' own elements, as is the next.
  int64_t k_multiple = 1;
  Order matrices{};
  Order taps{};
  Order run{};
  int column = 0;
  ir::Dim matrix_size = 0;  // The elements from one packed matrix to the next.
};

void pack(const Binder& binder, const Frame& frame, const Place& weights, const Packing& packing,
          const std::byte* first, std::byte* packed);

// For weights that are not constants.
Step packing_step(const Place& packed, const Place& weights, const Packing& packing);

}  // namespace weft::cpu
