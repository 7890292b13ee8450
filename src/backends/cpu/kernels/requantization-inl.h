// A Requantization, a strip of columns at a time. Four vectors of floats become one of bytes.
#pragma once

#include "backends/cpu/kernels/bytes-inl.h"
#include "backends/cpu/kernels/requantization.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// In whole vectors.
inline HWY_NOINLINE HWY_FLATTEN void recode(uint8_t* bytes, int64_t count, const ByteLookup* table, uint8_t flip) {
  const Ints flips = hn::Set(ints, static_cast<int32_t>(flip * 0x01010101U));
  for (int64_t at = 0; at < count; at += vector_bytes) {
    const Ints x = load_bytes(bytes + at);
    store_bytes(table != nullptr ? (*table)(x) : hn::Xor(x, flips), bytes + at);
  }
}

// Each step takes `vectors` of 4 / `vectors` rows. Only a strip of one vector may have a `count` below `lanes`.
// The commonest blocks are `plain`, with neither `other` nor `row_offsets`.
template <class Source, int vectors, bool plain = false>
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
  const ByteRounder to_bytes(numbers.low, numbers.high, numbers.zero);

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
    if (!plain && row_offsets.data != nullptr) {
      for_each([&](int at, int64_t row, int v)
                   HWY_ATTR { x[at] = x[at] - hn::BitCast(ints, parameter(row_offsets, row, v)); });
    }
    Floats y[4];
    for_each([&](int at, int64_t, int v)
                 HWY_ATTR { y[at] = hn::MulAdd(hn::ConvertTo(floats, x[at]), scale[v], bias[v]); });
    if (!plain && other.data != nullptr) {
      for_each([&](int at, int64_t row, int v) HWY_ATTR {
        const Ints bytes = hn::Xor(load_widened(other.data + row * other.row_stride + column + v * lanes, count),
                                   hn::Set(ints, numbers.other_flip));
        y[at] = hn::MulAdd(hn::ConvertTo(floats, bytes), splat(numbers.other_factor), y[at]);
      });
    }
    return to_bytes(y);
  };

  // One long chain from sum to store would fill the processor's queue, so each part has a loop of its own.
  constexpr int64_t width = vectors * lanes;
  constexpr int64_t batch = 128;
  alignas(64) uint8_t bytes[batch * width];
  for (int64_t first = 0; first < rows; first += batch) {
    const int64_t length = std::min(batch, rows - first);
    int64_t top = 0;
    for (; top + height <= length; top += height)
      store_bytes(step([&](int part) { return first + top + part; }), bytes + top * width);
    if (height > 1 && top < length)
      store_bytes(step([&](int part) { return std::min(first + top + part, rows - 1); }), bytes + top * width);
    if (table != nullptr || numbers.result_flip != 0) recode(bytes, length * width, table, numbers.result_flip);
    uint8_t* to = result.data + first * result.row_stride + column;
    if (vectors < 4 && result.row_stride == width && count == lanes) {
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

template <class Source, int vectors = registers / 8>
HWY_INLINE void requantize_strips(const Requantization& block, const ByteLookup* table, int64_t column = 0) {
  const bool is_plain = block.other.data == nullptr && block.row_offsets.data == nullptr;
  const auto strip =
      is_plain ? requantize_strip<Source, vectors, sizeof(Source) != 1> : requantize_strip<Source, vectors>;
  for (; column + vectors * lanes <= block.columns; column += vectors * lanes) strip(block, table, column, lanes);
  if constexpr (vectors > 1) {
    requantize_strips<Source, vectors / 2>(block, table, column);
  } else if (column < block.columns) {
    strip(block, table, column, block.columns - column);
  }
}

inline void requantize(const Requantization& block) {
  ByteLookup lookup;
  if (block.table != nullptr) lookup.load_from(block.table);
  const ByteLookup* table = block.table != nullptr ? &lookup : nullptr;
  block.reads_bytes ? requantize_strips<uint8_t>(block, table) : requantize_strips<int32_t>(block, table);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
