// A Requantization, a strip of columns at a time. Four vectors of floats become one of bytes.
#pragma once

#include "backends/cpu/kernels/bytes-inl.h"
#include "backends/cpu/kernels/requantization.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Each step takes `vectors` of 4 / `vectors` rows. Only a strip of one vector may have a `count` below `lanes`.
template <class Source, int vectors>
HWY_NOINLINE HWY_FLATTEN void requantize_strip(const Requantization& block, const ByteLookup* table, int64_t column,
                                               int64_t given_count) {
  constexpr int height = 4 / vectors;
  const int64_t count = vectors > 1 || lanes == 1 ? lanes : given_count;
  const auto parameter = [&]<class T>(const Plane<const T*>& plane, int64_t row, int v) HWY_ATTR {
    const auto* first = reinterpret_cast<const float*>(plane.data + row * plane.row_stride);
    if (plane.column_stride != 0) return load(first + column + v * lanes, count);
    return hn::BitCast(floats, hn::Set(hn::ScalableTag<T>(), plane.data[row * plane.row_stride]));
  };
  const RequantizationNumbers numbers = block.numbers;
  Ints offset[vectors];
  Floats scale[vectors];
  Floats bias[vectors];
  WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
    offset[v] = hn::Set(ints, numbers.offset);
    for (const auto& [values, subtracts] : block.column_offsets) {
      if (values.data == nullptr) continue;
      const Ints term = hn::BitCast(ints, parameter(values, 0, v));
      offset[v] = subtracts ? offset[v] - term : offset[v] + term;
    }
    scale[v] = splat(numbers.factor);
    if (block.scale.data != nullptr) scale[v] = scale[v] * parameter(block.scale, 0, v);
    bias[v] = splat(numbers.term);
    if (block.bias.data != nullptr)
      bias[v] = hn::MulAdd(parameter(block.bias, 0, v), splat(numbers.bias_factor), bias[v]);
  }

  // Stores of bytes could change the block, for all that the compiler knows.
  const Plane<const Source*> source{static_cast<const Source*>(block.source.data) + column, block.source.row_stride, 1};
  const Plane<const int32_t*> row_offsets = block.row_offsets;
  const Plane<const uint8_t*> other = block.other;
  const Plane<uint8_t*> result = block.result;
  const int64_t rows = block.rows;
  // Adding this leaves a rounded integer in the low bits.
  constexpr float rounder = 0x1.8p23F;
  const Ints zero = hn::Set(ints, numbers.zero) - hn::BitCast(ints, splat(rounder));
  const Ints result_flip = hn::Set(ints, static_cast<int32_t>(numbers.result_flip * 0x01010101U));

  // row_of(i) is the row of a step's part i.
  const auto step = [&](const auto& row_of) HWY_ATTR {
    const auto for_each = [&](const auto& body) HWY_ATTR {
      WEFT_UNROLL for (int at = 0; at < 4; ++at) body(at, row_of(at / vectors), at % vectors);
    };
    Ints x[4];
    for_each([&](int at, int64_t row, int v) HWY_ATTR {
      const Source* from = source.data + row * source.row_stride + v * lanes;
      if constexpr (sizeof(Source) == 1) {
        x[at] = hn::Xor(load_widened(from, count), hn::Set(ints, numbers.source_flip)) + offset[v];
      } else {
        x[at] = hn::BitCast(ints, load(reinterpret_cast<const float*>(from), count)) + offset[v];
      }
    });
    if (row_offsets.data != nullptr) {
      for_each([&](int at, int64_t row, int v)
                   HWY_ATTR { x[at] = x[at] - hn::BitCast(ints, parameter(row_offsets, row, v)); });
    }
    Floats y[4];
    for_each([&](int at, int64_t, int v)
                 HWY_ATTR { y[at] = hn::MulAdd(hn::ConvertTo(floats, x[at]), scale[v], bias[v]); });
    if (other.data != nullptr) {
      for_each([&](int at, int64_t row, int v) HWY_ATTR {
        const Ints bytes = hn::Xor(load_widened(other.data + row * other.row_stride + column + v * lanes, count),
                                   hn::Set(ints, numbers.other_flip));
        y[at] = hn::MulAdd(hn::ConvertTo(floats, bytes), splat(numbers.other_factor), y[at]);
      });
    }
    for_each([&](int at, int64_t, int) HWY_ATTR {
      const Floats bounded = hn::Min(hn::Max(y[at], splat(numbers.low)), splat(numbers.high));
      x[at] = hn::BitCast(ints, bounded + splat(rounder)) + zero;
    });
    const Ints packed = pack_bytes(x);
    uint8_t bytes[vector_bytes];
    store_bytes(table != nullptr ? (*table)(packed) : hn::Xor(packed, result_flip), bytes);
    WEFT_UNROLL for (int part = 0; part < height; ++part) {
      uint8_t* to = result.data + row_of(part) * result.row_stride + column;
      const uint8_t* from = bytes + part * vectors * lanes;
      count == lanes ? std::memcpy(to, from, vectors * lanes) : std::memcpy(to, from, count);
    }
  };
  int64_t top = 0;
  for (; top + height <= rows; top += height) step([&](int part) { return top + part; });
  if (height > 1 && top < rows) step([&](int part) { return std::min(top + part, rows - 1); });
}

template <class Source>
HWY_INLINE void requantize_strips(const Requantization& block, const ByteLookup* table) {
  constexpr int vectors = registers / 8;
  int64_t column = 0;
  for (; column + vectors * lanes <= block.columns; column += vectors * lanes)
    requantize_strip<Source, vectors>(block, table, column, lanes);
  for (; column < block.columns; column += lanes)
    requantize_strip<Source, 1>(block, table, column, std::min(lanes, block.columns - column));
}

inline void requantize(const Requantization& block) {
  ByteLookup lookup;
  if (block.table != nullptr) lookup.load_from(block.table);
  const ByteLookup* table = block.table != nullptr ? &lookup : nullptr;
  block.reads_bytes ? requantize_strips<uint8_t>(block, table) : requantize_strips<int32_t>(block, table);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
