// Intel's AMX. Its eight registers each hold a slab: four have a square of sums, two the rows and two the columns.
#pragma once

#include <array>
#include <utility>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector-inl.h"
#include "base/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int64_t side = MatrixUnit::side;
inline constexpr int64_t line_bytes = MatrixUnit::line_bytes;
inline constexpr int64_t slab_bytes = side * line_bytes;

inline void claim_unit() {
  struct alignas(64) Shapes {
    std::array<uint8_t, 16> palette{1};
    std::array<uint16_t, 16> bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Shapes shapes;
  asm volatile("ldtilecfg %0" : : "m"(shapes));
}

inline void release_unit() { asm volatile("tilerelease"); }

// Sums of one or two slabs of rows, by one or two of columns.
template <int down, int across>
struct Square {
  HWY_INLINE static void clear() {
    for_each([](auto row, auto column) { asm volatile("tilezero %%tmm%c0" : : "i"(2 * row() + column())); });
  }

  // The second slab lies `apart` bytes after the first. Columns are read once, and should not evict the rows.
  HWY_INLINE static void load_rows(const std::byte* first, int64_t apart) {
    asm volatile("tileloadd (%0,%1,1), %%tmm4" : : "r"(first), "r"(line_bytes) : "memory");
    if (down > 1) asm volatile("tileloadd (%0,%1,1), %%tmm5" : : "r"(first + apart), "r"(line_bytes) : "memory");
  }
  template <class Byte>
  HWY_INLINE static void load_columns(const Byte* first, int64_t apart, int64_t stride = line_bytes) {
    asm volatile("tileloaddt1 (%0,%1,1), %%tmm6" : : "r"(first), "r"(stride) : "memory");
    if (across > 1) asm volatile("tileloaddt1 (%0,%1,1), %%tmm7" : : "r"(first + apart), "r"(stride) : "memory");
  }

  template <DataType factors = bfloat16>
  HWY_INLINE static void multiply() {
    for_each([](auto row, auto column) { multiply_slabs<factors, row(), column()>(); });
  }

  // The right half goes first, so that where rows are closer than they are long, what spills is overwritten.
  template <class Sum>
  HWY_INLINE static void store(Sum* to, int64_t stride) {
    for_each([=](auto row, auto mirrored) {
      constexpr int column = across - 1 - mirrored();
      store_slab<2 * row() + column>(to + side * (row() * stride + column), stride * sizeof(Sum));
    });
  }

 private:
  template <DataType factors, int row, int column>
  HWY_INLINE static void multiply_slabs() {
    if constexpr (factors == bfloat16) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * row + column), "i"(4 + row), "i"(6 + column));
    }
    if constexpr (factors == uint8) {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * row + column), "i"(4 + row), "i"(6 + column));
    }
  }

  template <int number>
  HWY_INLINE static void store_slab(void* to, size_t stride) {
    asm volatile("tilestored %%tmm%c0, (%1,%2,1)" : : "i"(number), "r"(to), "r"(stride) : "memory");
  }

  template <class Body>
  HWY_INLINE static void for_each(const Body& body) {
    [&]<int... index>(std::integer_sequence<int, index...>) {
      (body(std::integral_constant<int, index % down>(), std::integral_constant<int, index / down>()), ...);
    }(std::make_integer_sequence<int, down * across>());
  }
};

// Calls `body` with the smallest Square for what is left of the rows and columns.
template <class Body>
HWY_INLINE void with_square(int64_t rows, int64_t columns, const Body& body) {
  if (rows > side) return columns > side ? body(Square<2, 2>()) : body(Square<2, 1>());
  return columns > side ? body(Square<1, 2>()) : body(Square<1, 1>());
}

// Spreads the fetching of some memory over a number of steps.
class Fetcher {
 public:
  Fetcher(const void* first, int64_t bytes, int64_t steps)
      : next_(static_cast<const std::byte*>(first)), lines_(std::min(divide_up(bytes, steps * line_bytes), most)) {}

  HWY_INLINE void step() {
    for (int64_t line = 0; line < lines_; ++line, next_ += line_bytes) __builtin_prefetch(next_, 0, 2);
  }

 private:
  static constexpr int64_t most = 16;
  const std::byte* next_;
  int64_t lines_;
};

// A tap's bytes, in whole words, follow those of the tap before, as in B.
inline void gather_rows(const NarrowPanel& panel, std::byte* slabs) {
  const int64_t run = round_up(panel.depth, NarrowPanel::word);
  const int64_t length = round_up(panel.taps * run, line_bytes);
  const hn::ScalableTag<uint8_t> bytes;
  for (int64_t top = 0; top < panel.rows; top += side, slabs += length * side) {
    const int64_t rows = std::min(side, panel.rows - top);
    for (int64_t tap = 0, at = 0; tap < panel.taps; ++tap) {
      const void* const* a = panel.a + tap * panel.tap_stride + top;
      for (int64_t start = 0, room = 0; start < run; at += std::min(room, run - start), start += room) {
        room = line_bytes - at % line_bytes;
        const auto read = hn::FirstN(bytes, std::min(room, panel.depth - start));
        const auto written = hn::FirstN(bytes, room);
        auto* to = reinterpret_cast<uint8_t*>(slabs) + at / line_bytes * slab_bytes + at % line_bytes;
        for (int64_t row = 0; row < rows; ++row) {
          const auto line = hn::MaskedLoad(read, bytes, static_cast<const uint8_t*>(a[row]) + start);
          hn::BlendedStore(line, written, bytes, to + row * line_bytes);
        }
      }
    }
  }
}

template <DataType factors>
HWY_FLATTEN void multiply_gathered(const NarrowPanel& panel, const std::byte* slabs) {
  const int64_t steps = divide_up(panel.taps * round_up(panel.depth, NarrowPanel::word), line_bytes);
  const int64_t halves = divide_up(panel.columns, 2 * side);
  const int64_t b_stride = round_up(panel.columns, side) * NarrowPanel::word;
  Fetcher fetcher(panel.prefetch, panel.rows * panel.prefetch_share,
                  std::max(divide_up(panel.rows, 2 * side) * halves * steps, int64_t{1}));
  for (int64_t top = 0; top < panel.rows; top += 2 * side, slabs += 2 * steps * slab_bytes) {
    for (int64_t left = (halves - 1) * 2 * side; left >= 0; left -= 2 * side) {
      with_square(panel.rows - top, panel.columns - left, [&](auto square) HWY_ATTR {
        square.clear();
        for (int64_t step = 0; step < steps; ++step) {
          square.load_rows(slabs + step * slab_bytes, steps * slab_bytes);
          square.load_columns(panel.b + step * side * b_stride + left * NarrowPanel::word, line_bytes, b_stride);
          square.template multiply<factors>();
          fetcher.step();
        }
        square.store(panel.c + top * panel.columns + left, panel.columns);
      });
    }
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
