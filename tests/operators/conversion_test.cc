#include <cstdint>

#include "operators/fixture.h"

namespace weft {
namespace {

TEST_P(Operators, CastJoinsEveryPairOfTypes) {
  for (const DataType from : types_of("cast")) {
    const Operand x = given(from, {3}, {0, 1, 7});
    for (const DataType to : types_of("cast")) expect(builder.cast(x, to), to, {3}, {0, 1, 7});
  }
}

TEST_P(Operators, CastOfIntegersKeepsTheLowBits) {
  const Operand x = given(int32, {3}, {-1, 264, 135});
  expect(builder.cast(x, uint8), uint8, {3}, {255, 8, 135});
  expect(builder.cast(x, int8), int8, {3}, {-1, 8, -121});
  expect(builder.cast(x, uint64), uint64, {3}, {UINT64_MAX, 264, 135});
  expect(builder.cast(builder.cast(x, uint4), float32), float32, {3}, {15, 8, 7});
  expect(builder.cast(builder.cast(x, int4), float32), float32, {3}, {-1, -8, 7});
}

TEST_P(Operators, CastOfFloatsTruncatesAndSaturates) {
  const Operand x = given(float32, {6}, {-1.75, 2.75, 1e30, -infinity, not_a_number, 0x1p31});
  expect(builder.cast(x, int4), int4, {6}, {-1, 2, 7, -8, 0, 7});
  expect(builder.cast(x, int8), int8, {6}, {-1, 2, 127, -128, 0, 127});
  expect(builder.cast(x, uint8), uint8, {6}, {0, 2, 255, 0, 0, 255});
  expect(builder.cast(x, int32), int32, {6}, {-1, 2, INT32_MAX, INT32_MIN, 0, INT32_MAX});
  expect(builder.cast(x, uint32), uint32, {6}, {0, 2, UINT32_MAX, 0, 0, 0x1p31});
  expect(builder.cast(x, int64), int64, {6}, {-1, 2, INT64_MAX, INT64_MIN, 0, 0x1p31});
  expect(builder.cast(x, uint64), uint64, {6}, {0, 2, UINT64_MAX, 0, 0, 0x1p31});
}

TEST_P(Operators, CastToFloatsRoundsOnce) {
  const Operand x = given(float32, {6}, {2049, 2051, 65519, 65520, 0x1p-25, 0x1.8p-25});
  expect(builder.cast(builder.cast(x, float16), float32), float32, {6}, {2048, 2052, 65504, infinity, 0, 0x1p-24});
  // Just above a tie in float32, but a tie once it is a double.
  const int64_t above_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  expect(builder.cast(given(int64, {}, {above_tie}), float32), float32, {}, {0x1p60 + 0x1p37});
  expect(builder.cast(given(uint32, {}, {UINT32_MAX}), float32), float32, {}, {0x1p32});
  expect(builder.cast(given(uint64, {}, {UINT64_MAX}), float32), float32, {}, {0x1p64});
}

TEST_P(Operators, Float16IsRoundedAfterEachOperator) {
  const Operand big = given(float16, {}, {2048});
  expect(builder.sub(builder.add(big, weights(float16, {}, {1})), big), float16, {}, {0});
}

TEST_P(Operators, QuantizationOnEveryType) {
  for (const DataType real : types_of("quantizeLinear")) {
    for (const DataType type : types_of("quantizeLinear", 2)) {
      const Operand scale = weights(real, {1}, {2});
      const Operand zero_point = weights(type, {1}, {3});
      // Ties go to even before the zero point is added.
      expect(builder.quantize_linear(given(real, {5}, {-5, 1, 3, 5, 6.5}), scale, zero_point), type, {5},
             {1, 3, 5, 5, 6});
      expect(builder.dequantize_linear(given(type, {3}, {0, 3, 7}), scale, zero_point), real, {3}, {-6, 0, 8});
    }
  }
}

TEST_P(Operators, QuantizationSaturates) {
  const Operand x = given(float32, {4}, {-1e30, infinity, not_a_number, 0});
  const Operand one = weights(float32, {1}, {1});
  const auto quantize = [&](DataType type, Number zero_point) {
    return builder.quantize_linear(x, one, weights(type, {1}, {zero_point}));
  };
  expect(quantize(int4, 1), int4, {4}, {-8, 7, 0, 1});
  expect(quantize(uint8, 128), uint8, {4}, {0, 255, 0, 128});
  expect(quantize(int32, INT32_MAX - 1), int32, {4}, {INT32_MIN, INT32_MAX, 0, INT32_MAX - 1});
  expect(builder.quantize_linear(given(float32, {3}, {-1, 0, 1}), weights(float32, {1}, {0}), weights(int8, {1}, {5})),
         int8, {3}, {-128, 0, 127});
}

TEST_P(Operators, DequantizationSubtractsExactly) {
  const Operand one = weights(float32, {}, {1});
  expect(builder.dequantize_linear(given(int8, {}, {-128}), one, weights(int8, {}, {127})), float32, {}, {-255});
  expect(builder.dequantize_linear(given(uint32, {}, {UINT32_MAX - 1}), one, weights(uint32, {}, {UINT32_MAX})),
         float32, {}, {-1});
}

TEST_P(Operators, QuantizationInBlocks) {
  for (const auto& [shape, blocks] :
       {std::pair<Sizes, Sizes>{{2, 4}, {2, 2}}, {{2, 1, 1, 1, 1, 1, 1, 4}, {2, 1, 1, 1, 1, 1, 1, 2}}}) {
    const Operand scale = weights(float32, blocks, {1, 2, 4, 8});
    const Operand zero_point = weights(uint4, blocks, {0, 1, 2, 3});
    const Numbers reals{1, 2, 4, 6, 12, 16, 32, 40};
    expect(builder.quantize_linear(given(float32, shape, reals), scale, zero_point), uint4, shape, counting(8));
    expect(builder.dequantize_linear(given(uint4, shape, counting(8)), scale, zero_point), float32, shape, reals);
  }
}

}  // namespace
}  // namespace weft
