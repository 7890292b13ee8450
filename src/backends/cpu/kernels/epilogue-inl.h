// Finishing the sums of a narrow product. Choosing each stage costs little, since it then serves many vectors.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/element-inl.h"
#include "backends/cpu/kernels/gemm/dot_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

HWY_INLINE Ints bits_of(Floats x) { return hn::BitCast(ints, x); }
HWY_INLINE Floats from_bits(Ints x) { return hn::BitCast(floats, x); }

// The low bits of each lane.
template <class Narrow>
HWY_INLINE void store_truncated(Ints value, Narrow* to, int64_t count) {
  const hn::Rebind<Narrow, decltype(ints)> narrow;
  const auto truncated = hn::TruncateTo(narrow, hn::BitCast(hn::ScalableTag<uint32_t>(), value));
  if (count == lanes) return hn::StoreU(truncated, narrow, to);
  Narrow whole[lanes];
  hn::StoreU(truncated, narrow, whole);
  std::copy_n(whole, count, to);
}

// Integers lie in the same registers as floats do, by their bits.
template <int rows, int vectors>
class Passing {
 public:
  HWY_INLINE Passing(const Passage& passage, int64_t row, int64_t column)
      : row_(passage.first_row + row),
        column_(passage.first_column + column),
        count_(vectors > 1 ? lanes : std::min(lanes, passage.columns - column)) {
    const int32_t* first = passage.sums + row * passage.columns + column;
    sums_.for_each([&](Floats& sum, int r, int v)
                       HWY_ATTR { sum = from_bits(hn::LoadU(ints, first + r * passage.columns + v * lanes)); });
  }

  HWY_INLINE void take(const Passage::Stage& stage) {
    using enum Passage::Kind;
    const auto apply = [&](const auto& function)
                           HWY_ATTR { sums_.for_each([&](Floats& sum, int, int) HWY_ATTR { sum = function(sum); }); };
    switch (stage.kind) {
      case add_integer:
        return combine(stage, [](Floats a, Floats b) HWY_ATTR { return from_bits(bits_of(a) + bits_of(b)); });
      case sub_integer:
        return combine(stage, [](Floats a, Floats b) HWY_ATTR { return from_bits(bits_of(a) - bits_of(b)); });
      case to_float:
        return apply([](Floats x) HWY_ATTR { return hn::ConvertTo(floats, bits_of(x)); });
      case add:
        return combine<ScalarOp::add>(stage);
      case sub:
        return combine<ScalarOp::sub>(stage);
      case mul:
        return combine<ScalarOp::mul>(stage);
      case div:
        return combine<ScalarOp::div>(stage);
      case min:
        return combine<ScalarOp::min>(stage);
      case max:
        return combine<ScalarOp::max>(stage);
      case round:
        return apply([](Floats x) HWY_ATTR { return hn::Round(x); });
      case to_byte:
        // Adding zero turns -0 into the 0 that an integer would give.
        return apply([low = splat(stage.low), high = splat(stage.high)](Floats x) HWY_ATTR {
          return hn::IfThenElseZero(hn::Eq(x, x), hn::Trunc(hn::Min(hn::Max(x, low), high)) + splat(0));
        });
      case add_bytes:
        return combine_bytes(stage, [term = splat(stage.term), factor = splat(stage.factor)](Floats x, Floats bytes)
                                        HWY_ATTR { return x + (bytes - term) * factor; });
      case scale:
        return apply([factor = splat(stage.factor), term = splat(stage.term)](Floats x)
                         HWY_ATTR { return hn::MulAdd(x, factor, term); });
      case quantize:
        return apply([factor = splat(stage.factor), term = splat(stage.term), low = splat(stage.low),
                      high = splat(stage.high)](Floats x)
                         HWY_ATTR { return hn::Min(hn::Max(hn::Round(hn::MulAdd(x, factor, term)), low), high); });
      case mix_bytes:
        return combine_bytes(stage, [factor = splat(stage.factor)](Floats x, Floats bytes)
                                        HWY_ATTR { return hn::MulAdd(bytes, factor, x); });
    }
  }

  HWY_INLINE void write(Plane<void*> result, DataType type) {
    if (type == bfloat16) {
      sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR {
        const Ints bits = bits_of(sum);
        const Ints rounded = bits + hn::Set(ints, 0x7FFF) + hn::And(hn::ShiftRight<16>(bits), hn::Set(ints, 1));
        const Floats kept =
            hn::IfThenElse(hn::Eq(sum, sum), from_bits(rounded), from_bits(hn::Or(bits, hn::Set(ints, 0x400000))));
        store_truncated(hn::ShiftRight<16>(bits_of(kept)), at<uint16_t>(result, r, v), count_);
      });
    } else if (type == int8 || type == uint8) {
      // Adding this leaves a small integer in the low bits.
      sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR {
        store_truncated(bits_of(sum + splat(0x1.8p23F)), at<uint8_t>(result, r, v), count_);
      });
    } else {
      sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR { store(sum, at<float>(result, r, v), count_); });
    }
  }

 private:
  template <class T, class Void>
  HWY_INLINE auto* at(const Plane<Void*>& plane, int row, int vector) const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return static_cast<Element*>(plane.data) + (row_ + row) * plane.row_stride + column_ + vector * lanes;
  }

  template <class Function>
  HWY_INLINE void combine_bytes(const Passage::Stage& stage, const Function& function) {
    sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR {
      const Ints bytes = hn::Xor(widen(at<uint8_t>(stage.operand, r, v), count_), hn::Set(ints, stage.flip));
      sum = function(sum, hn::ConvertTo(floats, bytes));
    });
  }

  template <class Function>
  HWY_INLINE void combine(const Passage::Stage& stage, const Function& function) {
    const Plane<const void*> operand = stage.operand;
    if (operand.column_stride != 0) {
      return sums_.for_each([&](Floats& sum, int r, int v)
                                HWY_ATTR { sum = function(sum, load(at<float>(operand, r, v), count_)); });
    }
    sums_.for_each([&](Floats& sum, int r, int) HWY_ATTR {
      sum = function(sum, splat(static_cast<const float*>(operand.data)[(row_ + r) * operand.row_stride]));
    });
  }
  template <ScalarOp op>
  HWY_INLINE void combine(const Passage::Stage& stage) {
    combine(stage, [](Floats a, Floats b) HWY_ATTR { return compute_vector<op>(a, b); });
  }

  Accumulators<rows, vectors> sums_;
  int64_t row_;
  int64_t column_;
  int64_t count_;  // Of each vector's lanes.
};

template <int rows, int vectors>
HWY_NOINLINE HWY_FLATTEN void pass_block(const Passage& passage, int64_t row, int64_t column) {
  Passing<rows, vectors> block(passage, row, column);
  for (const Passage::Stage& stage : passage.stages) block.take(stage);
  block.write(passage.result, passage.type);
}

template <int rows, int vectors>
HWY_INLINE void pass_columns(const Passage& passage, int64_t column) {
  int64_t row = 0;
  for (; row + rows <= passage.rows; row += rows) pass_block<rows, vectors>(passage, row, column);
  for (; row + 2 <= passage.rows; row += 2) pass_block<2, vectors>(passage, row, column);
  if (row < passage.rows) pass_block<1, vectors>(passage, row, column);
}

inline void pass_sums(const Passage& passage) {
  constexpr int vectors = registers / 8;
  int64_t column = 0;
  for (; column + vectors * lanes <= passage.columns; column += vectors * lanes)
    pass_columns<6, vectors>(passage, column);
  for (; column < passage.columns; column += lanes) pass_columns<12, 1>(passage, column);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
