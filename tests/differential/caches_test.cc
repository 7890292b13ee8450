// Attention as a language model decodes with it: a cache in any float type, long or mostly empty, which grows.
#include <gmock/gmock.h>

#include <cmath>

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/kernel.h"
#include "base/narrow_float.h"
#include "differential/compare.h"
#include "harness/patterns.h"
#include "ops/attention.h"
#include "ops/matrix.h"
#include "ops/normalization.h"

namespace weft::differential::caches {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

const Tolerance close{.absolute = 2e-5, .precision = Precision::standard};

Value turned(Value matrices) { return transpose(matrices, {0, 1, 3, 2}); }
Value less(ir::MapOperand a, ir::MapOperand b) { return map(ScalarOp::less, {a, b}); }

// The filled part of a buffer, in float32.
Value cache_of(Maker& maker, DataType type, const Shape& shape) {
  Shape buffer = shape;
  buffer[2] = shape[2] + 5;
  return cast(slice(maker.input(type, buffer), 2, 0, shape[2]), float32);
}

Value repeated(Value cache, int64_t group) {
  const Shape& shape = cache.shape();
  return reshape(broadcast(cache, {shape[0], shape[1], group, shape[2], shape[3]}, {0, 1, 3, 4}),
                 {shape[0], shape[1] * group, shape[2], shape[3]});
}

Value by_operator(Value query, Value key, Value value) {
  ops::Scores scores(query, key);
  scores.apply(ScalarOp::mul, 0.125);
  return scores.attend(value);
}

Value by_matmuls(Value query, Value turned_key, Value value) {
  const Value weights = ir::apply(ops::Softmax{3}, {ir::apply(ops::Matmul{}, {query, turned_key})});
  return ir::apply(ops::Matmul{}, {weights, value});
}

// What models do between a cache and its attention, where three heads share each of the cache's. The scales are powers
// of two, which round nowhere.
struct Reading {
  std::string name;
  Value (*build)(Value query, Value key, Value value, DataType type);
};
void PrintTo(const Reading& reading, std::ostream* out) { *out << reading.name; }

const std::vector<Reading> readings{
    {"Operator", [](Value q, Value k, Value v, DataType) { return by_operator(q, k, v); }},
    {"OperatorAfterASliceAndCasts",
     [](Value q, Value k, Value v, DataType type) {
       const auto again = [&](Value x) { return widened(slice(cast(x, type), 2, 1, x.size(2) - 1)); };
       return by_operator(q, again(k), again(v));
     }},
    {"OperatorAfterRepeatingAndScaling",
     [](Value q, Value k, Value v, DataType) { return by_operator(q, repeated(k * 0.5, 3) * 0.5, repeated(v, 3)); }},
    {"Matmuls",
     [](Value q, Value k, Value v, DataType) { return by_matmuls(q * 0.125, turned(repeated(k, 3)), repeated(v, 3)); }},
    {"TorchSdpa", [](Value q, Value k, Value v, DataType type) {
       const auto in_type = [&](Value x) { return repeated(cast(x, type), 3); };
       const Value flat = reshape(in_type(k), {q.size(0) * q.size(1), k.size(2), k.size(3)});
       const Value key = reshape(transpose(flat, {0, 2, 1}), {q.size(0), q.size(1), k.size(3), k.size(2)});
       return by_matmuls(q * 0.25, widened(cast(widened(key) * 0.5, type)), widened(in_type(v)));
     }}};

class CacheReading : public testing::TestWithParam<Reading> {};

TEST_P(CacheReading, MatchesTheReference) {
  const auto recipe = [](Maker& maker) {
    const DataType type = maker.of({float32, float16, bfloat16});
    const Shape shape{maker.size(1, 2), 2, maker.size(2, 90), maker.width(70)};
    const Value query = maker.input(float32, {shape[0], 6, maker.one_in(2) ? 1 : maker.size(1, 20), shape[3]});
    const Value key = cache_of(maker, type, shape);
    return std::vector{GetParam().build(query, key, cache_of(maker, type, shape), type)};
  };
  expect_like_reference(10, recipe, Data::reals, close);
}

TEST_P(CacheReading, IsOneStep) {
  for (const DataType type : {float32, float16, bfloat16}) {
    const auto recipe = [&](Maker& maker) {
      const Shape shape{maker.size(1, 2), 2, maker.size(300, 400), 64};
      const Value query = maker.input(float32, {shape[0], 6, 1, 64});
      const Value key = cache_of(maker, type, shape);
      return std::vector{GetParam().build(query, key, cache_of(maker, type, shape), type)};
    };
    for (uint64_t seed = 0; seed < 8; ++seed) {
      EXPECT_THAT(plan_of(recipe, {}, seed),
                  harness::FitsPattern("attention -> [^\n]* tile=3x[0-9]+ keys: in place, values: in place\n"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Attention, CacheReading, testing::ValuesIn(readings), testing::PrintToStringParamName());

// Each in any type and layout, with a head size of its own.
std::vector<Value> any_caches(Maker& maker) {
  const int64_t shared = maker.between(1, 2);
  const ir::Dim queries = maker.one_in(2) ? 1 : maker.size(1, 20);
  const Value query = maker.input(float32, {shared * maker.between(1, 7), queries, maker.width(130)});
  const ir::Dim keys = maker.size(1, 70);
  const auto cache = [&](ir::Dim features) {
    const DataType type = maker.of({float32, float16, float16, bfloat16, float8_e4m3fn});
    if (maker.one_in(4)) return widened(transpose(maker.tensor(type, {shared, features, keys}), {0, 2, 1}));
    return widened(maker.tensor(type, {shared, keys, features}));
  };
  const Value key = cache(query.size(2));
  return {by_operator(query, key, cache(maker.width(130)))};
}

TEST(Attention, ReadsCachesOfAnyTypeAndLayout) { expect_like_reference(60, any_caches, Data::reals, close); }

// Several chunks of keys, of which a mask may hide some or all, and which may hold a NaN or an infinity.
std::vector<Value> long_cache(Maker& maker) {
  const Shape shape{maker.size(1, 2), 1, maker.size(250, 2600), maker.of({4, 8})};
  const Value positions = iota(maker.graph, {shape[2], 1}, 0);
  const auto cache = [&](double poison) {
    const Value clean = cache_of(maker, float16, shape);
    return maker.one_in(6) ? select(map(ScalarOp::equal, {positions, 240.0}), poison, clean) : clean;
  };
  const Value query = maker.input(float32, {shape[0], maker.of({1, 3}), maker.size(1, 2), shape[3]});
  ops::Scores scores(query, cache(NAN));
  scores.apply(ScalarOp::mul, 0.25);
  if (!maker.one_in(3)) {
    const Value hidden = maker.input(int64, {shape[0], 1, scores.size(2), 1}) * 900.0;
    scores.mask(less(hidden, iota(maker.graph, {shape[2]}, 0)), maker.of<double>({-INFINITY, -1e30}));
  }
  const Value sinks =
      maker.one_in(3) ? maker.input(float32, {shape[0], scores.size(1), scores.size(2)}) + 5.0 : Value();
  const Value values = cache(INFINITY);
  return {scores.attend(values, sinks, maker.one_in(2))};
}

TEST(Attention, JoinsTheChunksOfALongCache) { expect_like_reference(24, long_cache, Data::reals, close); }

// Windows, which may be empty or reach beyond the cache. Some of what lies in them is infinite, and all else NaN.
Recipe with_ranges(int64_t least_queries, int64_t most_queries, int64_t most_keys) {
  return [=](Maker& maker) {
    const Shape shape{maker.size(1, 2), 1, maker.size(1, most_keys), 4};
    const ir::Dim queries = maker.size(least_queries, most_queries);
    const Value lengths = (maker.input(int64, {shape[0], 1, 1}) + 2.0) * (static_cast<double>(most_keys) / 5);
    const Value places = lengths + iota(maker.graph, {queries}, 0);
    const Value begins = maker.one_in(2) ? places - maker.of({1.0, 40.0, 700.0}) : Value();
    const Value ends = begins && maker.one_in(4) ? Value() : places;

    const Value positions = iota(maker.graph, {shape[2], 1}, 0);
    const auto of_query = [&](Value limits, ir::Dim query) {
      return reshape(slice(limits, 2, query, 1), {shape[0], 1, 1, 1});
    };
    const auto cache = [&] {
      Value x = cache_of(maker, float32, shape);
      if (ends && maker.one_in(6)) x = select(less(positions + 2.0, of_query(ends, queries - 1)), x, INFINITY);
      if (begins) x = select(less(positions, of_query(begins, 0)), NAN, x);
      if (ends) x = select(less(positions, of_query(ends, queries - 1)), x, NAN);
      return widened(cast(x, maker.of({float32, float16})));
    };
    ops::Scores scores(maker.input(float32, {shape[0], 2, queries, 4}), cache());
    if (maker.one_in(3)) scores.apply(ScalarOp::add, maker.input(float32, {queries, shape[2]}));
    if (maker.one_in(3)) scores.mask(less(200.0, iota(maker.graph, {shape[2]}, 0)), -1e9);
    scores.limit_keys(begins, ends);
    const Value sinks = maker.one_in(4) ? maker.input(float32, {shape[0], 2, queries}) : Value();
    return std::vector{scores.attend(cache(), sinks)};
  };
}

TEST(Attention, ReadsOnlyItsRangesOfKeys) {
  expect_like_reference(30, with_ranges(1, 4, 1500), Data::reals, close);
  expect_like_reference(12, with_ranges(10, 110, 400), Data::reals, close);
}

TEST(Attention, CutsCachesAlikeAtAnyThreadCount) {
  expect_same_at_any_thread_count(12, long_cache);
  expect_same_at_any_thread_count(8, with_ranges(1, 4, 3000));
  expect_same_at_any_thread_count(4, with_ranges(100, 200, 600));
}

// Keeps to the contract of a gemm kernel of bfloat16, spills included, for processors that have none.
void multiply_plainly(const cpu::GemmBlock& block) {
  const auto* b = static_cast<const uint16_t*>(block.b);
  for (int64_t row = 0; row < block.m; ++row) {
    for (int64_t column = 0; column < round_up(block.n, 8); ++column) {
      float sum = column < block.n ? 0 : NAN;
      for (int64_t k = 0; k < round_up(block.k, 8) && column < block.n; ++k) {
        const float a = k < block.k ? from_bfloat16(block.row_of_a<uint16_t>(0, row)[k]) : 0;
        sum += a * from_bfloat16(b[(k / 2 * block.ldb + column) * 2 + k % 2]);
      }
      static_cast<float*>(block.c)[row * block.ldc + column] = sum;
    }
  }
}

TEST(Attention, MultipliesInBfloat16IfItMay) {
  const auto recipe = [](Maker& maker) {
    const Shape shape{1, 1, maker.size(60, maker.one_in(2) ? 70 : 300), maker.width(40)};
    const ir::Dim queries = maker.size(16, 60);
    const Value query = maker.input(float32, {1, 2, queries, shape[3]});
    ops::Scores scores(query, widened(maker.tensor(maker.of({float32, float16, bfloat16}), shape)));
    scores.apply(ScalarOp::mul, 0.1);
    if (maker.one_in(2)) scores.limit_keys({}, iota(maker.graph, {queries}, 0) * 5.0);
    return std::vector{
        scores.attend(widened(maker.tensor(maker.of({float32, float16}), {1, 1, shape[2], maker.width(70)})))};
  };
  const cpu::GemmKernel plain{.kind = "bf16_gemm",
                              .instructions = "plain",
                              .a = bfloat16,
                              .b = bfloat16,
                              .nr = 16,
                              .kr = 2,
                              .lanes = 8,
                              .k_multiple = 8,
                              .run = multiply_plainly};
  cpu::Kernels emulated = *cpu::supported_kernels().back();
  std::vector<const cpu::GemmKernel*> gemms(emulated.gemms.begin(), emulated.gemms.end());
  gemms.push_back(&plain);
  emulated.gemms = gemms;
  std::vector<const cpu::Kernels*> tables(cpu::supported_kernels().begin(), cpu::supported_kernels().end());
  tables.push_back(&emulated);

  for (const cpu::Kernels* kernels : tables) {
    if (cpu::find_gemm(*kernels, bfloat16, bfloat16) == nullptr) continue;
    // Small integers are exact as bfloat16. Weights are good to 2^-8, and the values are up to 3.
    expect_like_reference(12, recipe, Data::integers,
                          {.absolute = 3 * 0x1p-8, .precision = Precision::bf16, .kernels = kernels});
    EXPECT_THAT(plan_of(recipe, {.precision = Precision::bf16, .kernels = kernels}), testing::HasSubstr("as bfloat16"));
    EXPECT_THAT(plan_of(recipe, {.kernels = kernels}), testing::Not(testing::HasSubstr("as bfloat16")));
  }
}

}  // namespace
}  // namespace weft::differential::caches
