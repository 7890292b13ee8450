// The two products of an attention with few queries. They widen the keys and values in registers, and use each vector
// for several rows: the heads that share it.
//
// Memory gives a core more when it is read in several places at once. One row has so little arithmetic that it reads
// the four quarters of its lines side by side, and leaves the rest to the processor. More rows would leave memory idle
// while they compute, so they prefetch the next product's lines in that way.
#pragma once

#include <array>
#include <utility>

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Four sums for each row, a vector of A for each, and one of B must fit in registers.
inline constexpr int most_thin_rows = registers == 16 ? 3 : 4;

template <DataType type, bool is_tail>
HWY_INLINE Floats read_weights(Chunk<is_tail> chunk, const Weight<type>* line) {
  if constexpr (type == float32) {
    return chunk.read(line);
  } else if constexpr (is_tail) {
    Weight<type> whole[lanes]{};
    std::copy_n(line + chunk.start, chunk.count, whole);
    return load_weights<type>(whole);
  } else {
    return load_weights<type>(line + chunk.start);
  }
}

// Asks for the lines that will be read next, at an even pace: each step takes a cache line from each quarter of them.
template <class T>
class LineFetcher {
 public:
  HWY_INLINE LineFetcher(const ThinProduct& product, int64_t lines, int64_t length)
      : line_(static_cast<const T*>(product.next)),
        stride_(product.ldb),
        quarter_((lines + 3) / 4 * product.ldb),
        length_(length) {}

  HWY_INLINE void step() {
    WEFT_UNROLL for (int part = 0; part < 4; ++part) __builtin_prefetch(line_ + at_ + part * quarter_, 0, 1);
    at_ += per_cache_line<T>;
    if (at_ < length_) return;
    at_ = 0;
    line_ += stride_;
  }

 private:
  const T* line_;
  int64_t stride_;
  int64_t quarter_;
  int64_t length_;
  int64_t at_ = 0;
};

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void write_totals(const Floats (&sums)[4], float scale, bool accumulates, float* to) {
  for (int at = 0; at < 4; ++at) to[at] = hn::GetLane(sums[at]) * scale + (accumulates ? to[at] : 0);
}
#else
// The sum of the blocks of four lanes.
template <class Tag>
HWY_INLINE auto sum_of_blocks(Tag, hn::Vec<Tag> sums) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return sums;
  } else {
    const hn::Half<Tag> half;
    return sum_of_blocks(half, hn::LowerHalf(half, sums) + hn::UpperHalf(half, sums));
  }
}

// Alternate lanes of type T are a[0] + a[1] and b[0] + b[1], within each block.
template <class T>
HWY_INLINE Floats interleaved_sums(Floats a, Floats b) {
  const hn::Repartition<T, decltype(floats)> tag;
  return hn::BitCast(floats, hn::InterleaveLower(tag, hn::BitCast(tag, a), hn::BitCast(tag, b))) +
         hn::BitCast(floats, hn::InterleaveUpper(tag, hn::BitCast(tag, a), hn::BitCast(tag, b)));
}

// The total of each vector's lanes. Transposing while adding takes a third of the shuffles of four separate totals.
HWY_INLINE void write_totals(const Floats (&sums)[4], float scale, bool accumulates, float* to) {
  const hn::FixedTag<float, 4> four;
  const Floats blocks =
      interleaved_sums<double>(interleaved_sums<float>(sums[0], sums[1]), interleaved_sums<float>(sums[2], sums[3]));
  const auto totals = sum_of_blocks(floats, blocks) * hn::Set(four, scale);
  hn::StoreU(accumulates ? totals + hn::LoadU(four, to) : totals, four, to);
}
#endif

// Lines run along k, so each gives one column of C, by dot products.
template <DataType type>
struct ThinDots {
  using B = Weight<type>;

  template <int rows>
  static HWY_FLATTEN void multiply(const ThinProduct& given) {
    const ThinProduct product = given;  // Stores could otherwise change it, for all that the compiler knows.
    const float* a[rows];
    WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = static_cast<const float*>(product.a[row]);
    const auto* b = static_cast<const B*>(product.b);
    LineFetcher<B> fetcher(product, product.n, product.k);
    const int64_t ldb = product.ldb;
    const int64_t whole = rows > 1 && product.k % per_cache_line<B> == 0 ? product.n / 4 * 4 : 0;
    int64_t column = rows == 1 ? multiply_quarters(product, a) : 0;
    b += column * ldb;
    for (; column < whole; column += 4, b += 4 * ldb) {
      Accumulators<rows, 4> sums;
      sums.clear();
      for (int64_t k = 0; k < product.k; k += per_cache_line<B>) {
        fetcher.step();
        WEFT_UNROLL for (int at = 0; at < per_cache_line<B>; at += lanes)
            add_terms(sums, Chunk<false>{k + at, lanes}, a, {b, b + ldb, b + 2 * ldb, b + 3 * ldb});
      }
      WEFT_UNROLL for (int row = 0; row < rows; ++row)
          write_totals(sums.at[row], product.scale, product.accumulates, product.c + row * product.ldc + column);
    }
    // The same for any k, and for fewer than four lines, of which the last is then repeated.
    for (; column < product.n; column += 4, b += 4 * ldb) {
      const int64_t count = std::min<int64_t>(product.n - column, 4);
      const auto line = [&](int64_t number) { return b + std::min(number, count - 1) * ldb; };
      for (int64_t k = 0; k < product.k; k += per_cache_line<B>) fetcher.step();
      Accumulators<rows, 4> sums;
      sums.clear();
      for_each_chunk(product.k,
                     [&](auto chunk) HWY_ATTR { add_terms(sums, chunk, a, {b, line(1), line(2), line(3)}); });
      WEFT_UNROLL for (int row = 0; row < rows; ++row) {
        float* c = product.c + row * product.ldc + column;
        float spare[4];
        write_totals(sums.at[row], product.scale, count == 4 && product.accumulates, count == 4 ? c : spare);
        for (int64_t at = 0; at < count % 4; ++at) c[at] = spare[at] + (product.accumulates ? c[at] : 0);
      }
    }
  }

  // Of one row. Gives the first column that is left.
  static HWY_INLINE int64_t multiply_quarters(const ThinProduct& product, const float* const* a) {
    const int64_t quarter = product.n / 4;
    const int64_t apart = quarter * product.ldb;
    const auto* b = static_cast<const B*>(product.b);
    for (int64_t column = 0; column < quarter; ++column, b += product.ldb) {
      Accumulators<1, 4> sums;
      sums.clear();
      for_each_chunk(product.k, [&](auto chunk) HWY_ATTR {
        add_terms(sums, chunk, a, {b, b + apart, b + 2 * apart, b + 3 * apart});
      });
      float totals[4];
      write_totals(sums.at[0], product.scale, false, totals);
      WEFT_UNROLL for (int part = 0; part < 4; ++part) {
        float& c = product.c[column + part * quarter];
        c = product.accumulates ? c + totals[part] : totals[part];
      }
    }
    return 4 * quarter;
  }

  template <int rows, bool is_tail>
  static HWY_INLINE void add_terms(Accumulators<rows, 4>& sums, Chunk<is_tail> chunk, const float* const* a,
                                   const std::array<const B*, 4>& lines) {
    Floats factors[rows];
    WEFT_UNROLL for (int row = 0; row < rows; ++row) factors[row] = chunk.read(a[row]);
    WEFT_UNROLL for (int line = 0; line < 4; ++line) {
      const Floats terms = read_weights<type>(chunk, lines[line]);
      WEFT_UNROLL for (int row = 0; row < rows; ++row) sums.at[row][line] =
          hn::MulAdd(factors[row], terms, sums.at[row][line]);
    }
  }
};

// Lines run along n, so each row of C is a weighted sum of them.
template <DataType type>
struct ThinSums {
  using B = Weight<type>;

  template <int rows>
  static HWY_FLATTEN void multiply(const ThinProduct& product) {
    LineFetcher<B> fetcher(product, product.k, product.n);
    int64_t column = 0;
    // One row needs more sums to hide the latency of a multiply-add.
    if constexpr (rows == 1) add_columns<rows, 8>(product, column, fetcher);
    add_columns<rows, 4>(product, column, fetcher);
    add_columns<rows, 2>(product, column, fetcher);
    add_columns<rows, 1>(product, column, fetcher);
    if (column < product.n) add_lines<rows, 1>(product, Chunk<true>{column, product.n - column}, fetcher);
  }

  template <int rows, int vectors>
  static HWY_INLINE void add_columns(const ThinProduct& product, int64_t& column, LineFetcher<B>& fetcher) {
    for (; column + vectors * lanes <= product.n; column += vectors * lanes)
      add_lines<rows, vectors>(product, Chunk<false>{column, lanes}, fetcher);
  }

  template <int rows, int vectors, bool is_tail>
  static HWY_INLINE void add_lines(const ThinProduct& product, Chunk<is_tail> chunk, LineFetcher<B>& fetcher) {
    const float* a[rows];
    WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = static_cast<const float*>(product.a[row]);
    const auto* b = static_cast<const B*>(product.b);
    Accumulators<rows, vectors> sums;
    sums.clear();
    const auto add_line = [&](int64_t k) HWY_ATTR {
      Floats factors[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) factors[row] = splat(a[row][k]);
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
        const Floats terms = read_weights<type>(chunk, b + k * product.ldb + v * lanes);
        WEFT_UNROLL for (int row = 0; row < rows; ++row) sums.at[row][v] =
            hn::MulAdd(factors[row], terms, sums.at[row][v]);
      }
    };
    const int64_t quarter = rows == 1 ? product.k / 4 : 0;
    for (int64_t k = 0; k < quarter; ++k) {
      WEFT_UNROLL for (int part = 0; part < 4; ++part) add_line(k + part * quarter);
    }
    for (int64_t k = 4 * quarter; k < product.k; ++k) {
      if (k % 4 == 0) {
        WEFT_UNROLL for (int at = 0; at < vectors * lanes; at += per_cache_line<B>) fetcher.step();
      }
      add_line(k);
    }
    sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR {
      float* c = product.c + row * product.ldc + v * lanes;
      chunk.write(hn::MulAdd(sum, splat(product.scale), product.accumulates ? chunk.read(c) : splat(0)), c);
    });
  }
};

// Rows are spread evenly over the passes, of which only the first waits for memory.
template <class Form>
void thin_product(const ThinProduct& product) {
  static constexpr auto by_height = []<int... index>(std::integer_sequence<int, index...>) {
    return std::array{Form::template multiply<index + 1>...};
  }(std::make_integer_sequence<int, most_thin_rows>());
  ThinProduct rest = product;
  for (int64_t passes = (rest.m + most_thin_rows - 1) / most_thin_rows; passes > 0; --passes) {
    const int64_t rows = passes == 1 ? rest.m : rest.m / passes;
    by_height[rows - 1](rest);
    rest.m -= rows;
    rest.a += rows;
    rest.c += rows * rest.ldc;
  }
}

template <DataType type>
ThinKernel thin_product_of(bool lines_run_along_k) {
  return lines_run_along_k ? thin_product<ThinDots<type>> : thin_product<ThinSums<type>>;
}

inline ThinKernel find_thin_product(DataType b, bool lines_run_along_k) {
  if (b == float32) return thin_product_of<float32>(lines_run_along_k);
  return b == float16 ? thin_product_of<float16>(lines_run_along_k) : thin_product_of<bfloat16>(lines_run_along_k);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
