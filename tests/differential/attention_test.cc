// Attention, RMS norm and rope in the spellings of real models, which the CPU engine takes whole.
#include "ops/attention.h"

#include <gmock/gmock.h>

#include <cmath>
#include <regex>

#include "differential/compare.h"
#include "harness/patterns.h"
#include "ops/elementwise.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

std::vector<Value> attention(Maker& maker) {
  const bool is_long = maker.one_in(8);
  const ir::Dim batch = is_long ? 1 : maker.size(0, 2);
  const int64_t heads = maker.between(1, is_long ? 2 : 3);
  const ir::Dim queries = is_long ? maker.size(257, 300) : (maker.one_in(3) ? 1 : maker.size(1, 30));
  const ir::Dim keys = maker.size(maker.one_in(8) ? 0 : 2, 70);
  const int64_t depth = 1 + maker.width(is_long ? 8 : 40);
  const auto split = [&](ir::Dim tokens, const std::vector<int>& order) {
    return transpose(maker.input(float32, {batch, tokens, heads, depth}), order);
  };

  Value scores = ir::apply(ops::Matmul{}, {split(queries, {0, 2, 1, 3}), split(keys, {0, 2, 3, 1})});
  scores = maker.one_in(2) ? scores * 0.125 : scores / 5.0;
  if (maker.one_in(2)) scores = scores + maker.input(float32, {batch, 1, maker.one_in(2) ? queries : 1, keys});
  if (maker.one_in(3)) {
    const Shape plane{queries, keys};
    scores = select(map(ScalarOp::less, {iota(maker.graph, plane, 0), iota(maker.graph, plane, 1)}), -1e9, scores);
  }
  Value weights = ir::apply(ops::Softmax{3}, {scores});
  if (maker.one_in(3)) weights = select(map(ScalarOp::not_equal, {weights, weights}), 0.0, weights);
  const Value mixed = transpose(ir::apply(ops::Matmul{}, {weights, split(keys, {0, 2, 1, 3})}), {0, 2, 1, 3});
  return maker.one_in(6) ? std::vector{mixed, weights} : std::vector{mixed};
}

TEST(RandomGraphs, Attention) { expect_like_reference(80, attention, Data::reals, {.absolute = 2e-5}); }

// Enough blocks of rows that keys and values are copied once for all of them.
TEST(Attention, OfManyBlocks) {
  const auto recipe = [](Maker& maker) {
    const ir::Dim keys = maker.of({16, 80, 96, 101});
    const int64_t depth = maker.of({16, 20, 32});
    const auto heads = [&](ir::Dim tokens, const std::vector<int>& order) {
      return transpose(maker.input(float32, {tokens, 2, depth}), order);
    };
    const Value scores = ir::apply(ops::Matmul{}, {heads(maker.size(520, 600), {1, 0, 2}), heads(keys, {1, 2, 0})});
    return std::vector{
        ir::apply(ops::Matmul{}, {ir::apply(ops::Softmax{2}, {scores * 0.125}), heads(keys, {1, 0, 2})})};
  };
  expect_like_reference(6, recipe, Data::reals, {.absolute = 2e-5});
}

// Heads that share their keys or values are more rows of one product.
std::vector<Value> grouped_attention(Maker& maker) {
  const bool is_long = maker.one_in(6);
  const ir::Dim batch = is_long ? 1 : maker.size(1, 2);
  const int64_t heads = is_long ? 4 : 12;
  const ir::Dim queries =
      is_long ? maker.size(maker.of({70, 257, 520}), 600) : (maker.one_in(2) ? 1 : maker.size(1, 30));
  const ir::Dim keys = maker.size(maker.one_in(8) ? 0 : 2, 40);
  const int64_t depth = maker.of({5, 16, 20});
  const auto times_shared = [&](Value x, ir::Dim columns) {
    const int64_t groups = is_long ? maker.of({1, 2, 4}) : maker.of({1, 2, 3, 4, 12});
    const Value rows = reshape(x, {batch, groups, heads / groups * queries, x.size(3)});
    const Value shared = maker.input(float32, {batch, groups, x.size(3), columns});
    return reshape(ir::apply(ops::Matmul{}, {rows, shared}), {batch, heads, queries, columns});
  };

  Value scores = times_shared(maker.input(float32, {batch, heads, queries, depth}), keys) * 0.125;
  if (maker.one_in(2)) scores = scores + maker.input(float32, {batch, maker.one_in(2) ? heads : 1, queries, keys});
  return {transpose(times_shared(ir::apply(ops::Softmax{3}, {scores}), depth), {0, 2, 1, 3})};
}

TEST(RandomGraphs, GroupedAttention) { expect_like_reference(80, grouped_attention, Data::reals, {.absolute = 2e-5}); }

TEST(Attention, GivesTheSameBitsAtAnyThreadCount) {
  expect_same_at_any_thread_count(20, attention);
  expect_same_at_any_thread_count(10, grouped_attention);
}

constexpr double lowest_float = std::numeric_limits<float>::lowest();

Value times(Value a, Value b) { return ir::apply(ops::Matmul{}, {a, b}); }
Value weights_of(Value scores) { return ir::apply(ops::Softmax{scores.rank() - 1}, {scores}); }
Value of_rows(ops::Reduction kind, Value x) { return ir::apply(ops::Reduce{kind, {{x.rank() - 1}}, true}, {x}); }
Value at_most(ir::MapOperand a, ir::MapOperand b) { return map(ScalarOp::less_equal, {a, b}); }
Value both(Value a, Value b) { return map(ScalarOp::bit_and, {a, b}); }
Value nan_as_zero(Value x) {
  return ir::apply(ops::elementwise("where"),
                   {ir::apply(ops::elementwise("isNaN"), {x}), fill(x.graph(), Scalar::from_real(x.type(), 0), {}), x});
}

// A number that stands in the last token of the queries (0), the keys (1) or the values (2).
struct Poison {
  int operand;
  double number;
};

// The parts of a decoder's attention, of which each spelling takes some. The queries are the last of the keys.
struct Heads {
  Heads(Maker& maker, ir::Dim batch, int64_t count, ir::Dim queries, ir::Dim keys, int64_t depth)
      : maker(maker), batch(batch), count(count), queries(queries), keys(keys), depth(depth) {}

  Value split(ir::Dim tokens, int64_t heads) const {
    Value x = maker.input(float32, {batch, tokens, heads, depth});
    if (poison && poison->operand == operands_made++) {
      const Value is_last = at_most(size_value(maker.graph, tokens - 1), iota(maker.graph, x.shape(), 1));
      x = select(both(is_last, at_most(iota(maker.graph, x.shape(), 3), 0.0)), poison->number, x);
    }
    return transpose(x, {0, 2, 1, 3});
  }
  Value query() const { return split(queries, count); }
  Value cache() const { return split(keys, count); }
  Value repeated_cache() const {
    return reshape(broadcast(split(keys, count / 2), {batch, count / 2, 2, keys, depth}, {0, 1, 3, 4}),
                   {batch, count, keys, depth});
  }
  static Value products(Value query, Value key) { return times(query, transpose(key, {0, 1, 3, 2})); }
  double scale() const { return 1 / std::sqrt(static_cast<double>(depth)); }
  Value scores() const {
    const Value first = query();
    return products(first, cache()) * scale();
  }
  Value mixed(Value weights) const { return times(weights, cache()); }

  Value number(double value, const Shape& shape = {}) const {
    return fill(maker.graph, Scalar::from_real(float32, value), shape);
  }
  // How far each key lies before each query.
  Value lags() const {
    const Value places = iota(maker.graph, {queries}, 0) + size_value(maker.graph, keys - queries);
    return reshape(places, {queries, 1}) - iota(maker.graph, {keys}, 0);
  }
  Value causal() const { return at_most(0.0, lags()); }
  // Each of the batch starts with `padding`, or a little more, so some queries may see no key.
  Value is_real() const {
    const Value first = max(maker.input(int64, {batch, 1, 1, 1}), 0.0) + size_value(maker.graph, padding);
    return at_most(first, iota(maker.graph, {keys}, 0));
  }

  Maker& maker;
  ir::Dim batch;
  int64_t count;
  ir::Dim queries;
  ir::Dim keys;
  int64_t depth;
  ir::Dim padding = 0;
  std::optional<Poison> poison{};
  mutable int operands_made = 0;
};

struct Spelling {
  std::string name;
  Value (*build)(const Heads&);
  bool needs_static_sizes = false;
};

const std::vector<Spelling>& spellings() {
  static const std::vector<Spelling> all{
      {"Bert",
       [](const Heads& h) {
         const Value scores = h.scores();
         return h.mixed(weights_of(scores + (1.0 - cast(h.is_real(), float32)) * lowest_float));
       }},
      {"Gpt2WithAStoredTriangle",
       [](const Heads& h) {
         const int64_t side = h.keys.example();
         std::vector<uint8_t> triangle(side * side);
         for (int64_t row = 0; row < side; ++row) std::fill_n(&triangle[row * side], row + 1, 1);
         const Value stored =
             literal(h.maker.graph, Constant::copy_of({boolean, {side, side}}, std::as_bytes(std::span(triangle))));
         const Value scores = select(slice(stored, 0, h.keys - h.queries, h.queries), h.scores(), lowest_float);
         return h.mixed(weights_of(scores + select(h.is_real(), h.number(0), lowest_float)));
       },
       true},
      {"ScaledQueriesAndATriangleOfPenalties",
       [](const Heads& h) {
         const Value penalties =
             ir::apply(ops::Triangular{true, h.keys - h.queries + 1}, {h.number(-1e4, {h.queries, h.keys})});
         const Value query = h.query() * h.scale();
         return h.mixed(weights_of(Heads::products(query, h.cache()) + penalties));
       }},
      {"TorchSdpaWithRepeatedHeads",
       [](const Heads& h) {
         const Value query = h.query() * std::sqrt(h.scale());
         const Value key = transpose(reshape(h.repeated_cache(), {h.batch * h.count, h.keys, h.depth}), {0, 2, 1});
         const Value scores = times(query, reshape(key, {h.batch, h.count, h.depth, h.keys}) * std::sqrt(h.scale()));
         const Value weights =
             nan_as_zero(weights_of(scores + select(both(h.causal(), h.is_real()), h.number(0), -INFINITY)));
         return times(weights, h.repeated_cache());
       }},
      {"RowsThatSeeNothingAreNan",
       [](const Heads& h) {
         const Value is_visible = both(h.causal(), h.is_real());
         return h.mixed(weights_of(select(is_visible, h.scores(), -INFINITY)));
       }},
      {"GemmaWithASoftCapAndAWindow",
       [](const Heads& h) {
         const Value capped = map(ScalarOp::tanh, h.scores() / 5.0) * 5.0;
         return h.mixed(weights_of(select(both(h.causal(), at_most(h.lags(), 40.0)), capped, -1e9)));
       }},
      {"GptOssWithSinks",
       [](const Heads& h) {
         const Value sinks = broadcast(h.maker.constant(float32, {h.count}), {h.batch, h.count, h.queries, 1}, {1});
         const Value scores = h.scores();
         const Value joined =
             ir::concat({scores + select(both(h.causal(), h.is_real()), h.number(0), lowest_float), sinks}, 3);
         return h.mixed(slice(weights_of(joined - of_rows(ops::Reduction::max, joined)), 3, 0, h.keys));
       }},
      {"BartWithHeadsInTheBatch",
       [](const Heads& h) {
         const auto flat = [&](Value x) { return reshape(x, {h.batch * h.count, x.size(2), x.size(3)}); };
         const Value query = flat(h.query() * h.scale());
         const Value scores =
             reshape(times(query, transpose(flat(h.cache()), {0, 2, 1})), {h.batch, h.count, h.queries, h.keys});
         const Value weights =
             weights_of(flat(max(scores + select(h.causal(), h.number(0), lowest_float), lowest_float)));
         return reshape(times(weights, flat(h.cache())), {h.batch, h.count, h.queries, h.depth});
       }},
      {"BloomWithAlibi",
       [](const Heads& h) {
         const Value slopes = map(ScalarOp::abs, h.maker.constant(float32, {h.count, 1, 1}));
         return h.mixed(weights_of(select(h.causal(), h.scores() - slopes * cast(h.lags(), float32), lowest_float)));
       }},
      {"AnyMaskAsAnInput",
       [](const Heads& h) {
         const Value is_visible = h.maker.input(boolean, {h.batch, 1, h.queries, h.keys});
         return h.mixed(weights_of(select(is_visible, h.scores(), -1e9)));
       }},
      {"SoftmaxSpeltOut",
       [](const Heads& h) {
         const Value scores = select(h.causal(), h.scores(), -INFINITY);
         const Value terms = map(ScalarOp::exp, scores - of_rows(ops::Reduction::max, scores));
         return h.mixed(terms / of_rows(ops::Reduction::sum, terms));
       }},
      {"ConstantKeysAndValues",
       [](const Heads& h) {
         const Value query = h.query();
         const Value weights = weights_of(times(query, h.maker.constant(float32, {h.depth, h.keys})) * h.scale());
         return times(weights, h.maker.constant(float32, {h.keys, h.depth}));
       },
       true},
      {"TheOperatorWithGroupedHeads",
       [](const Heads& h) {
         const Value query = h.query();
         ops::Scores scores(query, h.split(h.keys, h.count / 2));
         scores.apply(ScalarOp::mul, h.scale());
         scores.mask(both(h.causal(), h.is_real()), lowest_float);
         return scores.attend(h.split(h.keys, 1));
       }},
  };
  return all;
}

// Decoding, or a few tokens at a time.
Recipe with_few_queries(const Spelling& spelling, std::optional<Poison> poison = {}) {
  return [&spelling, poison](Maker& maker) {
    maker.has_dynamic_shape = !spelling.needs_static_sizes;
    const bool is_decoding = maker.one_in(2);
    const ir::Dim queries = is_decoding ? 1 : maker.size(0, 20);
    const ir::Dim keys = queries + maker.size(0, is_decoding ? 400 : 20);
    const ir::Dim batch = maker.size(0, 2);
    Heads heads(maker, batch, 4, queries, keys, maker.width(64));
    heads.poison = poison;
    return std::vector{spelling.build(heads)};
  };
}

// The first queries are so far from the last keys that a causal mask hides a whole tile from them.
Recipe with_hidden_tiles(const Spelling& spelling, int64_t padding = 0, std::optional<Poison> poison = {}) {
  return [&spelling, padding, poison](Maker& maker) {
    maker.has_dynamic_shape = !spelling.needs_static_sizes;
    const ir::Dim queries = maker.size(200, 210);
    Heads heads(maker, 1, 2, queries, queries + 57, 3);
    heads.padding = padding;
    heads.poison = poison;
    return std::vector{spelling.build(heads)};
  };
}

class Spelt : public testing::TestWithParam<Spelling> {};
void PrintTo(const Spelling& spelling, std::ostream* out) { *out << spelling.name; }

void expect_close(int seeds, const Recipe& recipe, Precision precision = Precision::standard) {
  expect_like_reference(seeds, recipe, Data::reals, {.absolute = 2e-5, .precision = precision});
}

TEST_P(Spelt, MatchesTheReference) {
  expect_close(8, with_few_queries(GetParam()));
  expect_close(3, with_few_queries(GetParam()), Precision::strict);
  expect_close(2, with_hidden_tiles(GetParam()));
}

TEST_P(Spelt, GivesRowsThatSeeNothingWhatTheReferenceDoes) { expect_close(1, with_hidden_tiles(GetParam(), 150)); }

// Zero times either is NaN, so a tile that holds one may count even if it is masked.
TEST_P(Spelt, SpreadsNanAndInfinityAsTheReferenceDoes) {
  for (const Poison poison : {Poison{0, NAN}, {1, NAN}, {2, INFINITY}}) {
    expect_close(1, with_few_queries(GetParam(), poison));
    expect_close(1, with_hidden_tiles(GetParam(), 0, poison));
  }
}

TEST_P(Spelt, GivesTheSameBitsAtAnyThreadCount) {
  expect_same_at_any_thread_count(4, with_few_queries(GetParam()));
  expect_same_at_any_thread_count(2, with_hidden_tiles(GetParam()));
}

void expect_no_squares_stored(const std::function<Value(const Heads&)>& build) {
  ir::Report report;
  const Recipe recipe = [&](Maker& maker) {
    maker.graph.set_report(&report);
    return std::vector{build(Heads(maker, 1, 4, 1024, 1024, 64))};
  };
  EXPECT_LT(arena_bytes_of(recipe), 8'000'000);
  // A constant that is folded is still a node of the IR. Only the model's own tensors and views may be so large.
  EXPECT_THAT(report.ir, harness::HasPattern("= attention"));
  EXPECT_THAT(report.ir, testing::Not(harness::HasPattern("= (map|contract|softmax|concat)[^\n]*1024,102[45]\\]")));
}

TEST_P(Spelt, StoresNeitherScoresNorAMask) { expect_no_squares_stored(GetParam().build); }

INSTANTIATE_TEST_SUITE_P(Attention, Spelt, testing::ValuesIn(spellings()), testing::PrintToStringParamName());

// Each operator rounds. Small integers keep the dot products exact, so that both backends round the same numbers.
Value in_float16(const Heads& h) {
  const Value query = cast(h.query(), float16);
  const Value scores = Heads::products(query, cast(h.cache(), float16)) * 0.125;
  const Value mask = cast(select(both(h.causal(), h.is_real()), h.number(0), -65504.0), float16);
  const Value weights = weights_of(ir::apply(ops::elementwise("add"), {scores, mask}));
  return times(weights, cast(h.cache(), float16));
}

TEST(Attention, InFloat16KeepsTheRoundingOfItsScores) {
  // Weights are good to 2^-11, and the values are up to 3. The result is rounded too.
  const Spelling spelling{"", in_float16};
  const Tolerance tolerance{.absolute = 4e-3, .precision = Precision::standard};
  expect_like_reference(6, with_few_queries(spelling), Data::integers, tolerance);
  expect_like_reference(1, with_hidden_tiles(spelling, 150), Data::integers, tolerance);
  expect_no_squares_stored(in_float16);
}

TEST(Attention, SumsValuesNearTheLargestFloat) {
  const auto recipe = [](Maker& maker) {
    const Heads h(maker, 1, 1, 20, 600, 8);
    return std::vector{times(weights_of(h.scores() * 0.01), h.cache() * 1e37 + 2e38) / 1e38};
  };
  expect_like_reference(1, recipe, Data::reals, {.absolute = 2e-5});
}

// A penalty of 10,000 hides nothing from scores that are larger still.
TEST(Attention, VisitsMaskedTilesThatLargeScoresReach) {
  const auto recipe = [](Maker& maker) {
    const Heads h(maker, 1, 1, 300, 300, 4);
    const Value scores = h.scores() * 2048.0;
    return std::vector{h.mixed(weights_of(scores + select(h.causal(), h.number(0), -1e4)))};
  };
  expect_like_reference(2, recipe, Data::integers, {.absolute = 2e-5});
}

Value rms_normalized(Maker& maker, Value x) {
  const Value mean_square = of_rows(ops::Reduction::mean, map(ScalarOp::pow, {x, 2.0}));
  return maker.constant(float32, {x.shape().back()}) * (x * (1.0 / map(ScalarOp::sqrt, mean_square + 1e-5)));
}

Value rotate_half(Value x, Value cosines, Value sines) {
  const ir::Dim half = x.size(3) / 2;
  return x * cosines + ir::concat({-slice(x, 3, half, half), slice(x, 3, 0, half)}, 3) * sines;
}

TEST(RandomGraphs, RmsNorm) {
  const auto recipe = [](Maker& maker) {
    const Shape shape{maker.size(0, 5), maker.size(1, 40), maker.width(600)};
    const int axis = maker.of({1, 2});
    const Value x = maker.tensor(float32, shape);
    const Value scale = maker.one_in(3) ? Value() : maker.tensor(float32, {shape.begin() + axis, shape.end()});
    return std::vector{ir::apply(ops::RmsNorm{axis}, {x, scale}), rms_normalized(maker, x)};
  };
  expect_like_reference(30, recipe, Data::reals, {.ulps = 8, .precision = Precision::standard});
}

TEST(RandomGraphs, Rope) {
  const auto recipe = [](Maker& maker) {
    const ops::Rope rope{maker.one_in(2), maker.one_in(2)};
    const int64_t pairs = maker.width(40);
    const Shape shape{maker.size(0, 2), maker.between(1, 3), maker.size(1, 40), 2 * pairs + maker.of({0, 0, 3})};
    const auto table = [&](ir::Dim entries) {
      return broadcast(maker.tensor(float32, {shape[2], entries}), {shape[0], shape[1], shape[2], entries});
    };
    const Value x = maker.tensor(float32, shape);
    const int64_t entries = pairs * (rope.per_feature ? 2 : 1);
    const Value whole_cosines = table(2 * pairs);
    return std::vector{ir::apply(rope, {x, table(entries), table(entries)}),
                       rotate_half(slice(x, 3, 0, 2 * pairs), whole_cosines, table(2 * pairs))};
  };
  expect_like_reference(40, recipe, Data::reals);
}

// Each step's name and result, and for an attention what it has chosen.
std::string steps_of(const Recipe& recipe, const Engine& engine) {
  return "\n" + std::regex_replace(plan_of(recipe, engine), std::regex("(gemm -> \\S+).*| tile=\\S+"), "$1");
}

void expect_steps(const Recipe& recipe, const std::string& expected, const std::vector<std::string>& skipped = {}) {
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    EXPECT_EQ(steps_of(recipe, {.skipped = skipped, .kernels = kernels}),
              std::regex_replace(expected + "\n", std::regex("\n +"), "\n"))
        << kernels->name;
  }
}

Value projected(Maker& maker, Value x, int64_t width) { return times(x, maker.constant(float32, {x.size(2), width})); }
Value in_heads(Value x, int64_t depth) {
  return transpose(reshape(x, {1, x.size(1), x.size(2) / depth, depth}), {0, 2, 1, 3});
}
Value joined(Value heads) {
  return reshape(transpose(heads, {0, 2, 1, 3}), {1, heads.size(2), heads.size(1) * heads.size(3)});
}

std::vector<Value> bert_layer(Maker& maker) {
  const Value x = maker.input(float32, {1, 128, 96});
  const Value mask = (1.0 - cast(maker.input(int64, {128}), float32)) * lowest_float;
  const auto heads = [&] { return in_heads(projected(maker, x, 96), 32); };
  const Value query = heads();
  const Value weights = weights_of(Heads::products(query, heads()) / std::sqrt(32.0) + mask);
  return {projected(maker, joined(times(weights, heads())), 96)};
}

TEST(AttentionPlans, BertLayer) {
  expect_steps(bert_layer, R"(
      gemm -> float32[1,128,96]
      gemm -> float32[1,128,96]
      gemm -> float32[1,128,96]
      map -> float32[128]
      attention -> float32[1,3,128,32] heads=3 Q=128 K=128 D=32 keys: packed, values: packed
      gemm -> float32[1,128,96])");
  expect_steps(bert_layer, R"(
      gemm -> float32[1,128,96]
      gemm -> float32[1,128,96]
      map -> float32[128]
      gemm -> float32[1,3,128,128]
      softmax -> float32[1,3,128,128]
      gemm -> float32[1,128,96]
      gemm -> float32[1,3,128,32]
      gemm -> float32[1,128,96])",
               {"fuse_attention"});
}

// Six heads share two of the cache, which grows by the new tokens.
Recipe llama_layer(int64_t tokens, int64_t past) {
  return [=](Maker& maker) {
    const Heads h(maker, 1, 6, tokens, past + tokens, 64);
    const Value x = rms_normalized(maker, maker.input(float32, {1, tokens, 384}));
    const Value cosines = maker.input(float32, {tokens, 64});
    const Value sines = maker.input(float32, {tokens, 64});
    const auto cached = [&](Value news) { return ir::concat({maker.input(float32, {1, 2, past, 64}), news}, 2); };
    const auto repeated = [&](Value cache) {
      return reshape(broadcast(cache, {1, 2, 3, h.keys, 64}, {0, 1, 3, 4}), {1, 6, h.keys, 64});
    };
    const Value query = rotate_half(in_heads(projected(maker, x, 384), 64), cosines, sines);
    const Value keys = cached(rotate_half(in_heads(projected(maker, x, 128), 64), cosines, sines));
    const Value values = cached(in_heads(projected(maker, x, 128), 64));
    const Value scores = Heads::products(query, repeated(keys)) * 0.125 + select(h.causal(), h.number(0), lowest_float);
    return std::vector{projected(maker, joined(times(weights_of(scores), repeated(values))), 384), keys, values};
  };
}

TEST(AttentionPlans, LlamaPrompt) {
  expect_steps(llama_layer(300, 20), R"(
      rms_norm -> float32[1,300,384]
      gemm -> float32[1,300,384]
      rope -> float32[1,6,300,64]
      gemm -> float32[1,300,128]
      rope -> float32[1,2,300,64]
      copy -> float32[1,2,20,64]
      copy -> float32[1,2,300,64]
      gemm -> float32[1,300,128]
      copy -> float32[1,2,20,64]
      copy -> float32[1,2,300,64]
      attention -> float32[1,6,300,64] heads=6 Q=300 K=320 D=64 keys: packed, values: packed
      gemm -> float32[1,300,384]
      copy -> float32[1,2,320,64]
      copy -> float32[1,2,320,64])");
}

TEST(AttentionPlans, LlamaDecodingReadsTheCacheWhereItLies) {
  expect_steps(llama_layer(1, 500), R"(
      rms_norm -> float32[1,1,384]
      gemm -> float32[1,1,384]
      rope -> float32[1,6,1,64]
      gemm -> float32[1,1,128]
      rope -> float32[1,2,1,64]
      copy -> float32[1,2,500,64]
      copy -> float32[1,2,1,64]
      gemm -> float32[1,1,128]
      copy -> float32[1,2,500,64]
      copy -> float32[1,2,1,64]
      attention -> float32[1,6,1,64] heads=6 Q=1 K=501 D=64 keys: in place, values: in place
      gemm -> float32[1,1,384])");
}

}  // namespace
}  // namespace weft::differential
