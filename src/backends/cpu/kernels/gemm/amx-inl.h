// Intel's AMX, and its gemms of int8 and of bfloat16.
//
// Each of its eight registers holds a tile of 16 rows of 64 bytes. Four hold 32 x 32 of C, two hold A and two B. It
// cannot follow an indirection table, so A is first packed into tiles, one after another along K.
#pragma once

#include "backends/cpu/kernels/gemm/dot_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int64_t side = 16;
inline constexpr int64_t line_bytes = 64;
inline constexpr int64_t tile_bytes = side * line_bytes;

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

// Sums of one or two tiles of rows, by one or two of columns.
template <int down, int across>
struct Square {
  HWY_INLINE static void clear() {
    for_each([](auto row, auto column) { asm volatile("tilezero %%tmm%c0" : : "i"(2 * row() + column())); });
  }

  // The second tile lies `apart` bytes after the first. Columns are read once, and should not evict the rows.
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
    for_each([](auto row, auto column) { multiply_tiles<factors, row(), column()>(); });
  }

  // The right half goes first, so that where rows are closer than they are long, what spills is overwritten.
  template <class Sum>
  HWY_INLINE static void store(Sum* to, int64_t stride) {
    for_each([=](auto row, auto mirrored) {
      constexpr int column = across - 1 - mirrored();
      store_tile<2 * row() + column>(to + side * (row() * stride + column), stride * sizeof(Sum));
    });
  }

 private:
  template <DataType factors, int row, int column>
  HWY_INLINE static void multiply_tiles() {
    if constexpr (factors == bfloat16) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * row + column), "i"(4 + row), "i"(6 + column));
    }
    if constexpr (factors == uint8) {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * row + column), "i"(4 + row), "i"(6 + column));
    }
  }

  template <int number>
  HWY_INLINE static void store_tile(void* to, size_t stride) {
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

template <DataType factors>
struct AmxGemm {
  static constexpr int64_t term_bytes = factors == bfloat16 ? 2 : 1;

  // A tap's bytes, in whole words, follow those of the tap before, as in B.
  static constexpr int64_t row_bytes(int64_t taps, int64_t k) {
    return round_up(taps * round_up(k * term_bytes, word_bytes), line_bytes);
  }

  static void pack_a(const GemmBlock& block) {
    const int64_t depth = block.k * term_bytes;
    const int64_t run = round_up(depth, word_bytes);
    const hn::ScalableTag<uint8_t> bytes;
    auto* tiles = reinterpret_cast<uint8_t*>(block.packed_a);
    for (int64_t top = 0; top < block.m; top += side, tiles += row_bytes(block.taps, block.k) * side) {
      const int64_t rows = std::min(side, block.m - top);
      for (int64_t tap = 0, at = 0; tap < block.taps; ++tap) {
        const void* const* a = block.a + tap * block.tap_stride + top;
        for (int64_t start = 0, room = 0; start < run; at += std::min(room, run - start), start += room) {
          room = line_bytes - at % line_bytes;
          const auto read = hn::FirstN(bytes, std::min(room, depth - start));
          const auto written = hn::FirstN(bytes, room);
          uint8_t* to = tiles + at / line_bytes * tile_bytes + at % line_bytes;
          for (int64_t row = 0; row < rows; ++row) {
            const auto line = hn::MaskedLoad(read, bytes, static_cast<const uint8_t*>(a[row]) + start);
            hn::BlendedStore(line, written, bytes, to + row * line_bytes);
          }
        }
      }
    }
  }

  static HWY_FLATTEN void run(const GemmBlock& block) {
    const int64_t steps = row_bytes(block.taps, block.k) / line_bytes;
    const int64_t halves = divide_up(block.n, 2 * side);
    const int64_t b_stride = block.ldb * word_bytes;
    const auto* b = static_cast<const std::byte*>(block.b);
    const std::byte* a = block.packed_a;
    bool has_side_work = block.side_work != nullptr;
    Fetcher fetcher(block.prefetch, block.prefetch_bytes,
                    std::max(divide_up(block.m, 2 * side) * halves * steps, int64_t{1}));
    for (int64_t top = 0; top < block.m; top += 2 * side, a += 2 * steps * tile_bytes) {
      for (int64_t left = (halves - 1) * 2 * side; left >= 0; left -= 2 * side) {
        with_square(block.m - top, block.n - left, [&](auto square) HWY_ATTR {
          square.clear();
          for (int64_t step = 0; step < steps; ++step) {
            square.load_rows(a + step * tile_bytes, steps * tile_bytes);
            square.load_columns(b + step * side * b_stride + left * word_bytes, line_bytes, b_stride);
            square.template multiply<factors>();
            fetcher.step();
            has_side_work = has_side_work && (*block.side_work)();
          }
          square.store(static_cast<int32_t*>(block.c) + top * block.ldc + left, block.ldc);
        });
      }
    }
  }

  // Tiles that are mostly empty lose to the vector units.
  static double cost(const GemmKernel& kernel, const GemmSize& size) {
    const bool fills_tiles =
        size.m >= 4 && size.taps * round_up(size.k * term_bytes, word_bytes) >= 16 && size.m * size.n >= 256;
    return fills_tiles ? vector_cost<16>(kernel, size) : vector_cost<1>(kernel, size) + 1;
  }

  static constexpr GemmKernel kernel() {
    return {.kind = factors == bfloat16 ? "bf16_gemm" : "int8_gemm",
            .instructions = "amx",
            .features = feature::amx,
            .a = factors,
            .b = factors == bfloat16 ? bfloat16 : int8,
            .accumulator = factors == bfloat16 ? float32 : int32,
            .takes_side_work = true,
            .mr = 2 * side,
            .nr = panel_width,
            .kr = word_bytes / term_bytes,
            .lanes = lanes,
            .k_multiple = line_bytes / term_bytes,
            .cost = cost,
            .run = run,
            .pack_a = pack_a,
            .packed_bytes = [](const GemmSize& size) { return row_bytes(size.taps, size.k); },
            .enter = claim_unit,
            .leave = release_unit};
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
