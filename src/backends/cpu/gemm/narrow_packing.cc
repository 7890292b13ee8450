#include "backends/cpu/gemm/narrow_packing.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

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
    terms_.resize(round_up(std::ssize(terms_), packing.length_multiple), absent);
  }

  void operator()(const std::byte* first, std::byte* packed) const {
    element_size_ == 1 ? pack<1>(first, packed) : pack<2>(first, packed);
  }

 private:
  static constexpr int64_t absent = INT64_MIN;

  template <int64_t size>
  void pack(const std::byte* first, std::byte* packed) const {
    for (int64_t matrix = 0; matrix < iterations(matrices_); ++matrix) {
      for (int64_t column = 0; column < columns_.size; column += kernels_.panel_width()) {
        packed = pack_panel<size>(first + (offsets_at(matrices_, matrix)[0] + column * columns_.strides[0]) * size,
                                  std::min(kernels_.panel_width(), columns_.size - column), packed);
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

}  // namespace

void pack_narrow(const Binder& binder, const Place& weights, const Order& matrices, const NarrowPacking& packing,
                 const std::byte* first, std::byte* packed) {
  Packer(binder, weights, matrices, packing)(first, packed);
}

Step narrow_packing_step(const Place& packed, const Place& weights, const Order& matrices,
                         const NarrowPacking& packing) {
  return make_step<PackingTask>("pack", {packed, weights}, matrices, packing);
}

}  // namespace weft::cpu
