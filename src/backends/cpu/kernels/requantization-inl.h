// A Requantization, a strip of columns at a time. Four vectors of floats become one of bytes.
#pragma once

#include "backends/cpu/kernels/bytes-inl.h"
#include "backends/cpu/kernels/fixed_point-inl.h"
#include "backends/cpu/kernels/requantization.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// In whole vectors.
inline HWY_NOINLINE HWY_FLATTEN void recode(uint8_t* bytes, int64_t count, const ByteLookup& table) {
  for (int64_t at = 0; at < count; at += vector_bytes) store_bytes(table(load_bytes(bytes + at)), bytes + at);
}

// The columns of a Requantization that are done together. Only a strip of one vector may have a `count` below `lanes`.
struct Strip {
  const Requantization& block;
  int64_t column;
  int64_t count;

  template <class T>
  HWY_INLINE Floats load_parameter(const Plane<const T*>& plane, int64_t row, int v) const {
    const auto* first = reinterpret_cast<const float*>(plane.data + row * plane.row_stride);
    if (plane.column_stride != 0) return load(first + column + v * lanes, count);
    return hn::BitCast(floats, hn::Set(hn::ScalableTag<T>(), plane.data[row * plane.row_stride]));
  }
  HWY_INLINE Ints load_or(const Plane<const int32_t*>& plane, int32_t number, int v = 0) const {
    return plane.data != nullptr ? hn::BitCast(ints, load_parameter(plane, 0, v)) : hn::Set(ints, number);
  }
};

// Each of the two kinds of arithmetic takes a vector of the source, with its offsets, to what is rounded to bytes.
template <int vectors>
class RealArithmetic {
 public:
  HWY_INLINE explicit RealArithmetic(const Strip& strip) : other_factor_(strip.block.numbers.other_factor) {
    const Requantization& block = strip.block;
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      scale_[v] = splat(block.numbers.factor);
      if (block.scale.data != nullptr) scale_[v] = scale_[v] * strip.load_parameter(block.scale, 0, v);
      bias_[v] = splat(block.numbers.term);
      if (block.bias.data != nullptr)
        bias_[v] = hn::MulAdd(strip.load_parameter(block.bias, 0, v), splat(block.numbers.bias_factor), bias_[v]);
    }
  }

  HWY_INLINE Floats operator()(Ints x, int v) const {
    return hn::MulAdd(hn::ConvertTo(floats, x), scale_[v], bias_[v]);
  }
  HWY_INLINE Floats operator()(Ints x, Ints other, int v) const {
    return hn::MulAdd(hn::ConvertTo(floats, other), splat(other_factor_), (*this)(x, v));
  }

 private:
  Floats scale_[vectors];
  Floats bias_[vectors];
  float other_factor_;
};

// `Method` is a Scaler, or like one.
template <int vectors, class Method>
class FixedArithmetic {
 public:
  HWY_INLINE explicit FixedArithmetic(const Strip& strip) : numbers_(*strip.block.numbers.fixed) {
    const auto [multiplier, shift, rounds_twice] = numbers_.scale;
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      scalers_[v] = {strip.load_or(strip.block.multipliers, multiplier, v), strip.load_or(strip.block.shifts, shift, v),
                     rounds_twice};
    }
    if (strip.block.other.data == nullptr) return;
    const auto scaler = [](FixedScale scale) HWY_ATTR {
      return Method(hn::Set(ints, scale.multiplier), hn::Set(ints, scale.shift), scale.rounds_twice);
    };
    source_ = scaler(numbers_.source.scale);
    other_ = scaler(numbers_.other.scale);
  }

  HWY_INLINE Ints operator()(Ints x, int v) const { return scalers_[v](x); }
  HWY_INLINE Ints operator()(Ints x, Ints other, int) const {
    x = hn::ShiftLeftSame(x, numbers_.source.places);
    other = hn::ShiftLeftSame(other + hn::Set(ints, numbers_.other_offset), numbers_.other.places);
    if (numbers_.source.scale.shift != 0) x = source_(x);
    if (numbers_.other.scale.shift != 0) other = other_(other);
    return scalers_[0](numbers_.subtracts ? x - other : x + other);
  }

 private:
  FixedPointNumbers numbers_;
  Method scalers_[vectors];
  Method source_{};
  Method other_{};
};

// Each step takes `vectors` of 4 / `vectors` rows. The commonest blocks are `plain`, with neither `other` nor
// `row_offsets`. In fixed point, only a source of bytes has `other`.
template <class Source, int vectors, class Arithmetic, bool plain>
HWY_NOINLINE HWY_FLATTEN void requantize_strip(const Requantization& block, const ByteLookup* table, int64_t column,
                                               int64_t given_count) {
  constexpr int height = 4 / vectors;
  using Result = decltype(std::declval<Arithmetic>()(Ints(), 0));
  constexpr bool may_add = !plain && (sizeof(Source) == 1 || std::is_same_v<Result, Floats>);
  const int64_t count = vectors > 1 || lanes == 1 ? lanes : std::clamp<int64_t>(given_count, 1, lanes);
  const Strip strip{block, column, count};
  const Arithmetic arithmetic(strip);
  const RequantizationNumbers& numbers = block.numbers;
  Ints offset[vectors];
  WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
    offset[v] = hn::Set(ints, numbers.offset);
    for (const auto& [values, subtracts] : block.column_offsets) {
      if (values.data == nullptr) continue;
      const Ints term = hn::BitCast(ints, strip.load_parameter(values, 0, v));
      offset[v] = subtracts ? offset[v] - term : offset[v] + term;
    }
  }

  // Stores of bytes could change the block, for all that the compiler knows.
  const Plane<const Source*> source{static_cast<const Source*>(block.source.data) + column, block.source.row_stride, 1};
  const Plane<const int32_t*> row_offsets = block.row_offsets;
  const Plane<const uint8_t*> other = block.other;
  const Plane<uint8_t*> result = block.result;
  const int64_t rows = block.rows;
  const ByteRounder to_bytes(numbers.low, numbers.high, numbers.zero);
  const Ints source_flip = hn::Set(ints, numbers.source_flip);
  const Ints other_flip = hn::Set(ints, numbers.other_flip);
  const Ints result_flip =
      hn::Set(ints, table == nullptr ? static_cast<int32_t>(numbers.result_flip * 0x01010101U) : 0);

  // row_of(i) is the row of a step's part i.
  const auto step = [&](const auto& row_of) HWY_ATTR {
    const auto for_each = [&](const auto& body) HWY_ATTR {
      WEFT_UNROLL for (int at = 0; at < 4; ++at) body(at, row_of(at / vectors), at % vectors);
    };
    Ints x[4];
    for_each([&](int at, int64_t row, int v) HWY_ATTR {
      const Source* from = source.data + row * source.row_stride + v * lanes;
      if constexpr (sizeof(Source) == 1) {
        x[at] = hn::Xor(load_widened(from, count), source_flip) + offset[v];
      } else {
        x[at] = hn::BitCast(ints, load(reinterpret_cast<const float*>(from), count)) + offset[v];
      }
    });
    if (!plain && row_offsets.data != nullptr) {
      for_each([&](int at, int64_t row, int v)
                   HWY_ATTR { x[at] = x[at] - hn::BitCast(ints, strip.load_parameter(row_offsets, row, v)); });
    }
    Result y[4];
    if (may_add && other.data != nullptr) {
      for_each([&](int at, int64_t row, int v) HWY_ATTR {
        const Ints bytes = load_widened(other.data + row * other.row_stride + column + v * lanes, count);
        y[at] = arithmetic(x[at], hn::Xor(bytes, other_flip), v);
      });
    } else {
      for_each([&](int at, int64_t, int v) HWY_ATTR { y[at] = arithmetic(x[at], v); });
    }
    return hn::Xor(to_bytes(y), result_flip);
  };

  // A step's bytes go straight to the result if they are one run there. The others wait in a buffer, as do those for a
  // table: one long chain from sum to store would fill the processor's queue.
  constexpr int64_t width = vectors * lanes;
  constexpr int64_t batch = 128;
  alignas(64) uint8_t bytes[batch * width];
  const bool is_dense = result.row_stride == width && count == lanes;
  const int64_t direct_rows = table == nullptr && (height == 1 || is_dense) ? rows / height * height : 0;
  for (int64_t first = 0, length = 0; first < rows; first += length) {
    const bool is_direct = first < direct_rows;
    length = is_direct ? direct_rows : std::min(batch, rows - first);
    uint8_t* to = result.data + first * result.row_stride + column;
    uint8_t* next = is_direct ? to : bytes;
    const int64_t step_bytes = is_direct ? height * result.row_stride : vector_bytes;
    int64_t top = first;
    for (; top + height <= first + length; top += height, next += step_bytes)
      store_bytes(step([&](int part) { return top + part; }), next);
    if (is_direct) continue;
    if (height > 1 && top < first + length)
      store_bytes(step([&](int part) { return std::min(top + part, rows - 1); }), next);
    if (table != nullptr) recode(bytes, length * width, *table);
    if (vectors < 4 && is_dense) {
      std::memcpy(to, bytes, length * width);
      continue;
    }
    const hn::Rebind<uint8_t, decltype(ints)> line;
    for (int64_t row = 0; row < length; ++row, to += result.row_stride) {
      if constexpr (vectors > 1) {
        std::memcpy(to, bytes + row * width, width);
      } else {
        store_first(hn::LoadU(line, bytes + row * width), line, to, count);
      }
    }
  }
}

// Whether test(multipliers, shifts) holds in all the columns of a strip in fixed point.
HWY_INLINE bool all_scales(const Requantization& block, int64_t column, int64_t columns, const auto& test) {
  const FixedScale& scale = block.numbers.fixed->scale;
  bool holds = true;
  for (int64_t at = 0; at < columns; at += lanes) {
    const Strip strip{block, column + at, std::min(columns - at, lanes)};
    const auto passing =
        test(strip.load_or(block.multipliers, scale.multiplier), strip.load_or(block.shifts, scale.shift));
    holds &= hn::AllFalse(ints, hn::AndNot(passing, hn::FirstN(ints, strip.count)));
  }
  return holds;
}

template <class Source, int vectors, class Method>
constexpr auto fixed_strip = requantize_strip<Source, vectors, FixedArithmetic<vectors, Method>, false>;

// The cheapest that is right.
template <class Source, int vectors>
HWY_INLINE auto choose_strip(const Requantization& block, int64_t column, int64_t columns) {
  constexpr bool has_sums = sizeof(Source) != 1;
  const bool is_plain = block.other.data == nullptr && block.row_offsets.data == nullptr;
  if (!block.numbers.fixed) {
    using Real = RealArithmetic<vectors>;
    return is_plain ? requantize_strip<Source, vectors, Real, has_sums>
                    : requantize_strip<Source, vectors, Real, false>;
  }
  const FixedPointNumbers& fixed = *block.numbers.fixed;
  // Negative results need no care where they are all clamped.
  const bool is_signed = fixed.scale.rounds_twice && block.numbers.low < 0;
#if HWY_TARGET == HWY_AVX3
  if constexpr (has_sums) {
    if (all_scales(block, column, columns, FloatScaler<true>::suits))
      return is_signed ? fixed_strip<Source, vectors, FloatScaler<true>>
                       : fixed_strip<Source, vectors, FloatScaler<false>>;
  }
#endif
  const auto are_long = [](Ints, Ints shifts) HWY_ATTR { return hn::Gt(shifts, hn::Set(ints, 31)); };
  const auto is_short = [](const FixedTerm& term) { return term.scale.shift != 0 && term.scale.shift < 32; };
  if (!all_scales(block, column, columns, are_long) || is_short(fixed.source) || is_short(fixed.other))
    return fixed_strip<Source, vectors, Scaler<Scaling::any>>;
  if constexpr (has_sums) {
    if (!is_signed) return fixed_strip<Source, vectors, Scaler<Scaling::unsigned_long_shift>>;
  }
  return fixed_strip<Source, vectors, Scaler<Scaling::long_shift>>;
}

template <class Source, int vectors = registers / 8>
HWY_INLINE void requantize_strips(const Requantization& block, const ByteLookup* table, int64_t column = 0) {
  for (; column + vectors * lanes <= block.columns; column += vectors * lanes)
    choose_strip<Source, vectors>(block, column, vectors * lanes)(block, table, column, lanes);
  if constexpr (vectors > 1) {
    requantize_strips<Source, vectors / 2>(block, table, column);
  } else if (const int64_t rest = block.columns - column; rest > 0) {
    choose_strip<Source, 1>(block, column, rest)(block, table, column, rest);
  }
}

inline void requantize(const Requantization& block);

// Short rows that lie end to end are taken as fewer that are `width` long, with what is given by column repeated.
// False if they cannot be.
inline HWY_NOINLINE bool requantize_joined_rows(Requantization block, int64_t width) {
  const int64_t columns = block.columns;
  if (width % columns != 0 || block.rows * columns % width != 0 || block.row_offsets.data != nullptr ||
      block.source.row_stride != columns || block.result.row_stride != columns ||
      (block.other.data != nullptr && block.other.row_stride != columns))
    return false;
  const auto repeat = [&]<class T>(Plane<const T*>& plane, T* room) {
    if (plane.data == nullptr || plane.column_stride == 0) return;
    for (int lane = 0; lane < lanes; ++lane) room[lane] = plane.data[lane & (columns - 1)];
    plane.data = room;
  };
  int32_t integers[4][lanes];
  float reals[2][lanes];
  repeat(block.column_offsets[0].values, integers[0]);
  repeat(block.column_offsets[1].values, integers[1]);
  repeat(block.multipliers, integers[2]);
  repeat(block.shifts, integers[3]);
  repeat(block.scale, reals[0]);
  repeat(block.bias, reals[1]);
  block.columns = block.source.row_stride = block.other.row_stride = block.result.row_stride = width;
  block.rows = block.rows * columns / width;
  requantize(block);
  return true;
}

inline void requantize(const Requantization& block) {
  // The widest strip is the fastest, but only a vector's worth of parameters repays being repeated.
  const auto varies = [](const auto&... planes) {
    return ((planes.data != nullptr && planes.column_stride != 0) || ...);
  };
  const bool has_parameters = varies(block.column_offsets[0].values, block.column_offsets[1].values, block.multipliers,
                                     block.shifts, block.scale, block.bias);
  const int64_t width = has_parameters ? lanes : registers / 8 * lanes;
  const bool has_short_rows = block.columns != 0 && block.columns < width && block.rows >= lanes;
  if (has_short_rows && requantize_joined_rows(block, width)) return;
  ByteLookup lookup;
  if (block.table != nullptr) lookup.load_from(block.table);
  const ByteLookup* table = block.table != nullptr ? &lookup : nullptr;
  block.reads_bytes ? requantize_strips<uint8_t>(block, table) : requantize_strips<int32_t>(block, table);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
