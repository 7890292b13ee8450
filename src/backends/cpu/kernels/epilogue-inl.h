// The tail of an epilogue, interpreted on a tile of sums in registers. Choosing an operation costs little, since it
// then serves a dozen vectors or more.
#pragma once

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

HWY_INLINE Ints bits_of(Floats x) { return hn::BitCast(ints, x); }
HWY_INLINE Floats from_bits(Ints x) { return hn::BitCast(floats, x); }

// The low bits of each lane.
template <class Small>
HWY_INLINE void store_truncated(Ints value, Small* to, int64_t count) {
  const hn::Rebind<Small, decltype(ints)> small;
  store_first(hn::TruncateTo(small, hn::BitCast(hn::ScalableTag<uint32_t>(), value)), small, to, count);
}

// Integers lie in the same registers as floats do, by their bits.
template <int rows, int vectors>
class TailTile {
 public:
  static constexpr int64_t size = lanes * rows * vectors;

  HWY_INLINE TailTile(const EpilogueTail& tail, int64_t row, int64_t column, float* spilled)
      : spilled_(spilled),
        row_(tail.first_row + row),
        column_(tail.first_column + column),
        count_(vectors > 1 ? lanes : std::min(lanes, tail.columns - column)) {
    const float* first = static_cast<const float*>(tail.sums) + row * tail.stride + column;
    sums_.for_each([&](Floats& sum, int r, int v)
                       HWY_ATTR { sum = load(first + r * tail.stride + v * lanes, count_); });
  }

  HWY_INLINE void take(const EpilogueOp& op) {
    using enum EpilogueOp::Kind;
    const auto apply = [&](const auto& function)
                           HWY_ATTR { sums_.for_each([&](Floats& sum, int, int) HWY_ATTR { sum = function(sum); }); };
    switch (op.kind) {
      case add_integer:
        return combine(op, [](Floats a, Floats b) HWY_ATTR { return from_bits(bits_of(a) + bits_of(b)); });
      case sub_integer:
        return combine(op, [](Floats a, Floats b) HWY_ATTR { return from_bits(bits_of(a) - bits_of(b)); });
      case to_float:
        return apply([](Floats x) HWY_ATTR { return hn::ConvertTo(floats, bits_of(x)); });
      case add:
        return combine<ScalarOp::add>(op);
      case sub:
        return combine<ScalarOp::sub>(op);
      case mul:
        return combine<ScalarOp::mul>(op);
      case div:
        return combine<ScalarOp::div>(op);
      case min:
        return combine<ScalarOp::min>(op);
      case max:
        return combine<ScalarOp::max>(op);
      case add_bfloat16:
        return sums_.for_each([&](Floats& sum, int r, int v)
                                  HWY_ATTR { sum = sum + load(at<uint16_t>(op.operand, r, v), count_); });
      case leaky:
        return combine(
            op, [](Floats x, Floats slope) HWY_ATTR { return hn::IfThenElse(hn::Lt(x, splat(0)), x * slope, x); });
      case save:
        return spill(spilled_);
      case unary:
        return call(op.function);
      case EpilogueOp::Kind::silu:
        return apply([](Floats x) HWY_ATTR { return HWY_NAMESPACE::silu(x); });
      case gate:
        return apply([factor = splat(op.factor), term = splat(op.term), low = splat(op.low), high = splat(op.high),
                      last = splat(*static_cast<const float*>(op.operand.data))](Floats x)
                         HWY_ATTR { return x * (at_most(at_least(x * factor + term, low), high) * last); });
      case round:
        return apply([](Floats x) HWY_ATTR { return hn::Round(x); });
      case to_byte:
        // Adding zero turns -0 into the 0 that an integer would give.
        return apply([low = splat(op.low), high = splat(op.high)](Floats x) HWY_ATTR {
          return hn::IfThenElseZero(hn::Eq(x, x), hn::Trunc(hn::Min(hn::Max(x, low), high)) + splat(0));
        });
      case add_bytes:
        return combine_bytes(op, [term = splat(op.term), factor = splat(op.factor)](Floats x, Floats bytes)
                                     HWY_ATTR { return x + (bytes - term) * factor; });
    }
  }

  HWY_INLINE void write(Plane<void*> result, DataType type, [[maybe_unused]] bool rounds_natively) {
#if HWY_TARGET == HWY_AVX3
    if (rounds_natively) {
      return sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR {
        store_first(narrow_natively(sum), hn::Full256<uint16_t>(), at<uint16_t>(result, r, v), count_);
      });
    }
#endif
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
  HWY_INLINE void combine_bytes(const EpilogueOp& op, const Function& function) {
    sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR {
      const Ints bytes = hn::Xor(load_widened(at<uint8_t>(op.operand, r, v), count_), hn::Set(ints, op.flip));
      sum = function(sum, hn::ConvertTo(floats, bytes));
    });
  }

  template <class Function>
  HWY_INLINE void combine(const EpilogueOp& op, const Function& function) {
    const Plane<const void*> operand = op.operand;
    if (operand.column_stride != 0) {
      const bool is_saved = operand.data == nullptr;
      const float* first = is_saved ? spilled_ : at<float>(operand, 0, 0);
      const int64_t stride = is_saved ? vectors * lanes : operand.row_stride;
      return sums_.for_each([&](Floats& sum, int r, int v)
                                HWY_ATTR { sum = function(sum, load(first + r * stride + v * lanes, count_)); });
    }
    const float* by_row = static_cast<const float*>(operand.data) + row_ * operand.row_stride;
    sums_.for_each([&](Floats& sum, int r, int)
                       HWY_ATTR { sum = function(sum, splat(by_row[r * operand.row_stride])); });
  }

  template <ScalarOp function>
  HWY_INLINE void combine(const EpilogueOp& op) {
    combine(op, [](Floats a, Floats b) HWY_ATTR { return compute_vector<function>(a, b); });
  }

  HWY_INLINE void spill(float* to) {
    sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR { store(sum, to + (r * vectors + v) * lanes); });
  }

  // The maps' own kernel, so that an activation has the same bits whether it is fused or not.
  HWY_INLINE void call(ElementKernel function) {
    float* elements = spilled_ + size;
    spill(elements);
    const Stream argument{elements};
    function(&argument, elements, size);
    sums_.for_each([&](Floats& sum, int r, int v) HWY_ATTR { sum = load(elements + (r * vectors + v) * lanes); });
  }

  Accumulators<rows, vectors> sums_;
  float* spilled_;  // Room for two tiles: the one that is saved, and a function's argument.
  int64_t row_;
  int64_t column_;
  int64_t count_;  // Of each vector's lanes.
};

template <int rows, int vectors>
HWY_NOINLINE HWY_FLATTEN void apply_to_tile(const EpilogueTail& tail, int64_t row, int64_t column) {
  alignas(64) float spilled[2 * TailTile<rows, vectors>::size];
  TailTile<rows, vectors> block(tail, row, column, spilled);
  for (const EpilogueOp& op : tail.ops) block.take(op);
  block.write(tail.result, tail.type, tail.rounds_natively);
}

template <int rows, int vectors>
HWY_INLINE void apply_to_columns(const EpilogueTail& tail, int64_t column) {
  int64_t row = 0;
  for (; row + rows <= tail.rows; row += rows) apply_to_tile<rows, vectors>(tail, row, column);
  for (; row + 2 <= tail.rows; row += 2) apply_to_tile<2, vectors>(tail, row, column);
  if (row < tail.rows) apply_to_tile<1, vectors>(tail, row, column);
}

inline void apply_tail(const EpilogueTail& tail) {
  constexpr int vectors = registers / 8;
  int64_t column = 0;
  for (; column + vectors * lanes <= tail.columns; column += vectors * lanes)
    apply_to_columns<6, vectors>(tail, column);
  for (; column < tail.columns; column += lanes) apply_to_columns<12, 1>(tail, column);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
