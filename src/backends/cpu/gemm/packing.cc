#include "backends/cpu/gemm/packing.h"

#include <algorithm>
#include <cstring>

#include "base/vectors.h"

namespace weft::cpu {
namespace {

Copier panel_copier(const Kernels& kernels, const PanelLayout& layout, Nest rows, const Loop& columns) {
  int64_t stride = layout.width;
  for (size_t loop = rows.size(); loop-- > 0; stride *= rows[loop].size)
    rows[loop].strides = {stride, rows[loop].strides[0]};
  rows.push_back({columns.size, {1, columns.strides[0]}});
  return {kernels, rows, layout.element_size};
}

class MatrixPacker {
 public:
  MatrixPacker(const Binder& binder, const Place& weights, const Packing& packing)
      : size_(static_cast<int64_t>(element_size(weights.type))),
        matrix_size_(binder.size(packing.matrix_size)),
        matrices_(binder.nest({&weights, 1}, packing.matrices)),
        columns_(binder.nest({&weights, 1}, std::array{packing.column})[0]),
        panels_(binder.kernels, {panel_width(*packing.kernel, columns_.size), packing.kr, packing.k_multiple, size_},
                binder.nest({&weights, 1}, packing.taps), binder.nest({&weights, 1}, packing.run), columns_) {}

  void operator()(const Frame& frame, const std::byte* first, std::byte* packed) const {
    const int64_t panels = panels_.panels();
    const int64_t bytes = panels_.panel_bytes();
    frame.share(iterations(matrices_) * panels, static_cast<double>(bytes) / 4,
                [&](int64_t begin, int64_t end, std::byte*) {
                  for (int64_t at = begin; at < end; ++at) {
                    const int64_t matrix = at / panels;
                    const int64_t panel = at % panels;
                    panels_(first + offsets_at(matrices_, matrix)[0] * size_, panel,
                            packed + matrix * matrix_size_ * size_ + panel * bytes);
                  }
                });
  }

 private:
  int64_t size_;
  int64_t matrix_size_;
  Nest matrices_;
  Loop columns_;
  PanelPacker panels_;
};

class PackingTask final : public Task {
 public:
  PackingTask(const Binder& binder, std::span<const Place> places, const Packing& packing)
      : pack_(binder, places[1], packing), to_(binder.origin(places[0])), from_(binder.origin(places[1])) {}

  void run(const Frame& frame) override { pack_(frame, frame.address(from_), frame.address(to_)); }

 private:
  MatrixPacker pack_;
  Origin to_;
  Origin from_;
};

}  // namespace

int64_t panel_width(const GemmKernel& kernel, int64_t columns) {
  const int64_t vectors = std::max(divide_up(columns, kernel.lanes), int64_t{1});
  return divide_up(vectors, divide_up(vectors, kernel.nr / kernel.lanes)) * kernel.lanes;
}

PanelPacker::PanelPacker(const Kernels& kernels, const PanelLayout& layout, const Nest& taps, const Nest& run,
                         const Loop& columns)
    : layout_(layout),
      columns_(columns),
      rows_(round_up(iterations(taps) * round_up(iterations(run), layout.kr), layout.k_multiple)) {
  if (layout.kr == 1 && layout.k_multiple == 1) {
    whole_ = panel_copier(kernels, layout, joined(taps, run), {layout.width, columns.strides});
    last_ = panel_copier(kernels, layout, joined(taps, run), {(columns.size - 1) % layout.width + 1, columns.strides});
    return;
  }
  for (int64_t tap = 0; tap < iterations(taps); ++tap) {
    for (int64_t k = 0; k < round_up(iterations(run), layout.kr); ++k)
      row_offsets_.push_back(k < iterations(run) ? offsets_at(taps, tap)[0] + offsets_at(run, k)[0] : zero_row);
  }
}

template <int64_t size>
void PanelPacker::interleave(const std::byte* first, int64_t columns, std::byte* packed) const {
  const int64_t stride = columns_.strides[0] * size;
  const int64_t kr = layout_.kr;
  std::fill_n(packed, rows_ * layout_.width * size, std::byte{});
  for (int64_t row = 0; row < std::ssize(row_offsets_); ++row) {
    if (row_offsets_[row] == zero_row) continue;
    const std::byte* from = first + row_offsets_[row] * size;
    std::byte* to = packed + ((row - row % kr) * layout_.width + row % kr) * size;
    for (int64_t column = 0; column < columns; ++column)
      std::memcpy(to + column * kr * size, from + column * stride, size);
  }
}

void PanelPacker::operator()(const void* matrix, int64_t panel, void* packed) const {
  const int64_t columns = std::min(layout_.width, columns_.size - panel * layout_.width);
  const std::byte* first =
      static_cast<const std::byte*>(matrix) + panel * layout_.width * columns_.strides[0] * layout_.element_size;
  if (whole_ && last_) return (columns == layout_.width ? *whole_ : *last_)(packed, first);
  auto* to = static_cast<std::byte*>(packed);
  layout_.element_size == 1 ? interleave<1>(first, columns, to) : interleave<2>(first, columns, to);
}

void pack(const Binder& binder, const Frame& frame, const Place& weights, const Packing& packing,
          const std::byte* first, std::byte* packed) {
  MatrixPacker(binder, weights, packing)(frame, first, packed);
}

Step packing_step(const Place& packed, const Place& weights, const Packing& packing) {
  return make_step<PackingTask>("pack", {packed, weights}, packing);
}

}  // namespace weft::cpu
