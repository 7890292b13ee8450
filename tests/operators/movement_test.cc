// The operators that only move elements. They take every type, so elements stay within 0 to 7, which int4 can hold.
#include <cstdint>

#include "operators/fixture.h"

namespace weft {
namespace {

TEST_P(Operators, ChangesOfShape) {
  for (const DataType type : types_of("reshape")) {
    const Operand x = given(type, {1, 3, 1}, counting(3));
    expect(builder.identity(x), type, {1, 3, 1}, counting(3));
    expect(builder.reshape(x, {3, Dimension()}), type, {3, 1}, counting(3));
    expect(builder.reshape(given(type, {1}, {5}), {}), type, {}, {5});
    expect(builder.squeeze(weights(type, {1, 3, 1}, counting(3))), type, {3}, counting(3));
    expect(builder.squeeze(x, {.axes = {2}}), type, {1, 3}, counting(3));
    expect(builder.unsqueeze(x, {4, 1}), type, {1, 1, 3, 1, 1}, counting(3));
    expect(builder.shape(x), int64, {3}, {1, 3, 1});
  }
}

TEST_P(Operators, Rearrangements) {
  for (const DataType type : types_of("transpose")) {
    const Operand x = given(type, {2, 3}, counting(6));
    expect(builder.transpose(x), type, {3, 2}, {1, 4, 2, 5, 3, 6});
    expect(builder.reverse(x), type, {2, 3}, {6, 5, 4, 3, 2, 1});
    expect(builder.reverse(x, {.axes = {0}}), type, {2, 3}, {4, 5, 6, 1, 2, 3});
    expect(builder.reverse(x, {.axes = std::vector<int>{}}), type, {2, 3}, counting(6));
    expect(builder.tile(x, {1, 2}), type, {2, 6}, {1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6});
    expect(builder.expand(given(type, {2, 1}, {1, 2}), {2, 2, 2}), type, {2, 2, 2}, {1, 1, 2, 2, 1, 1, 2, 2});
  }
}

TEST_P(Operators, RearrangementsOfRankEight) {
  const Operand x = given(float32, {2, 1, 1, 2, 1, 1, 1, 2}, counting(8));
  expect(builder.transpose(x, {.permutation = {7, 0, 1, 2, 3, 4, 5, 6}}), float32, {2, 2, 1, 1, 2, 1, 1, 1},
         {1, 3, 5, 7, 2, 4, 6, 8});
  Numbers alternating;
  for (int index = 0; index < 512; ++index) alternating.emplace_back(index % 2);
  expect(builder.tile(given(float32, {1, 1, 1, 1, 1, 1, 1, 2}, {0, 1}), Sizes(8, 2)), float32, {2, 2, 2, 2, 2, 2, 2, 4},
         alternating);
}

TEST_P(Operators, CuttingAndJoining) {
  for (const DataType type : types_of("slice")) {
    const Operand x = given(type, {2, 3}, counting(6));
    expect(builder.slice(x, {1, 1}, {1, 2}), type, {1, 2}, {5, 6});
    expect(builder.slice(x, {0, 0}, {2, 3}, {.strides = {5, 2}}), type, {1, 2}, {1, 3});
    expect(builder.concat({x, weights(type, {2, 1}, {0, 7}), x}, 1), type, {2, 7},
           {1, 2, 3, 0, 1, 2, 3, 4, 5, 6, 7, 4, 5, 6});
    expect(builder.concat({x}, 0), type, {2, 3}, counting(6));
    const std::vector<Operand> rows = builder.split(x, 2);
    expect(rows.at(0), type, {1, 3}, {1, 2, 3});
    expect(rows.at(1), type, {1, 3}, {4, 5, 6});
    expect(builder.split(x, {1, 2}, {.axis = 1}).at(1), type, {2, 2}, {2, 3, 5, 6});
    expect(builder.split(x, {2}).at(0), type, {2, 3}, counting(6));
  }
}

TEST_P(Operators, Pad) {
  using enum PaddingMode;
  for (const DataType type : types_of("pad")) {
    const Operand x = given(type, {3}, {1, 2, 3});
    expect(builder.pad(x, {2}, {1}, {.value = 7}), type, {6}, {7, 7, 1, 2, 3, 7});
    expect(builder.pad(x, {2}, {1}, {.mode = edge}), type, {6}, {1, 1, 1, 2, 3, 3});
    expect(builder.pad(x, {2}, {1}, {.mode = reflection}), type, {6}, {3, 2, 1, 2, 3, 2});
    expect(builder.pad(x, {3}, {1}, {.mode = symmetric}), type, {7}, {3, 2, 1, 1, 2, 3, 3});
    expect(builder.pad(given(type, {2, 2}, counting(4)), {1, 0}, {0, 1}, {.mode = reflection}), type, {3, 3},
           {3, 4, 3, 1, 2, 1, 3, 4, 3});
  }
  expect(builder.pad(given(int8, {1}, {1}), {0}, {1}, {.value = -1000}), int8, {2}, {1, -128});
}

TEST_P(Operators, Triangular) {
  for (const DataType type : types_of("triangular")) {
    const Operand x = given(type, {1, 2, 3}, counting(6));
    expect(builder.triangular(x), type, {1, 2, 3}, {1, 2, 3, 0, 5, 6});
    expect(builder.triangular(x, {.diagonal = 2}), type, {1, 2, 3}, {0, 0, 3, 0, 0, 0});
    expect(builder.triangular(x, {.upper = false, .diagonal = -1}), type, {1, 2, 3}, {0, 0, 0, 4, 0, 0});
  }
  expect(builder.triangular(given(float32, {2, 1}, {1, not_a_number})), float32, {2, 1}, {1, 0});
}

TEST_P(Operators, Gathers) {
  for (const DataType type : types_of("gather")) {
    const Operand x = weights(type, {2, 3}, counting(6));
    for (const DataType index : types_of("gather", 1)) {
      expect(builder.gather(x, given(index, {}, {1})), type, {3}, {4, 5, 6});
      expect(builder.gather(x, given(index, {2, 1}, {2, 0}), {.axis = 1}), type, {2, 2, 1}, {3, 1, 6, 4});
      expect(builder.gather_elements(x, given(index, {1, 3}, {1, 0, 1})), type, {1, 3}, {4, 2, 6});
      expect(builder.gather_elements(x, given(index, {2, 1}, {2, 0}), {.axis = 1}), type, {2, 1}, {3, 4});
      expect(builder.gather_nd(x, given(index, {2, 2}, {1, 0, 0, 2})), type, {2}, {4, 3});
      expect(builder.gather_nd(x, given(index, {1}, {1})), type, {3}, {4, 5, 6});
    }
  }
}

TEST_P(Operators, Scatters) {
  for (const DataType type : types_of("scatterND")) {
    const Operand x = given(type, {2, 3}, counting(6));
    for (const DataType index : types_of("scatterND", 1)) {
      expect(builder.scatter_elements(x, weights(index, {2, 1}, {2, 0}), given(type, {2, 1}, {0, 7}), {.axis = 1}),
             type, {2, 3}, {1, 2, 0, 7, 5, 6});
      expect(builder.scatter_nd(x, weights(index, {2}, {1, 1}), given(type, {}, {0})), type, {2, 3},
             {1, 2, 3, 4, 0, 6});
      // The last update stays.
      expect(builder.scatter_nd(x, weights(index, {2, 1}, {0, 0}), given(type, {2, 3}, {0, 0, 0, 7, 7, 7})), type,
             {2, 3}, {7, 7, 7, 4, 5, 6});
    }
  }
}

TEST_P(Operators, WildIndicesAreClamped) {
  const Operand x = weights(float32, {3}, {1, 2, 3});
  const Operand updates = given(float32, {3}, {7, 8, 9});
  // Each means 0, 1 and 2.
  for (const Operand& indices :
       {given(int32, {3}, {INT32_MIN, -2, INT32_MAX}), given(int32, {3}, {-4, 1, 3}),
        given(uint32, {3}, {0, 1, UINT32_MAX - 1}), given(int64, {3}, {INT64_MIN, -2, 0x1p32})}) {
    const Operand column = builder.reshape(indices, {3, 1});
    expect(builder.gather(x, indices), float32, {3}, {1, 2, 3});
    expect(builder.gather_elements(x, indices), float32, {3}, {1, 2, 3});
    expect(builder.gather_nd(x, column), float32, {3}, {1, 2, 3});
    expect(builder.scatter_elements(x, indices, updates), float32, {3}, {7, 8, 9});
    expect(builder.scatter_nd(x, column, updates), float32, {3}, {7, 8, 9});
  }
}

}  // namespace
}  // namespace weft
