// Values worked out from the specification, for every operator that is not control flow or a variable's.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "harness/backends.h"
#include "harness/folder.h"
#include "harness/refusal.h"
#include "tosa/fixture.h"

namespace weft::tosa::fixture {
namespace {

using enum DType;
using namespace kind;
using harness::refusal;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double inf = std::numeric_limits<double>::infinity();
constexpr auto ignore = NanPropagationMode::ignore;

Data image(DType type, int32_t height, int32_t width, std::vector<double> values) {
  return {type, {1, height, width, 1}, std::move(values)};
}

Data ramp(DType type, int length, double first, double step) {
  std::vector<double> values(length);
  for (int index = 0; index < length; ++index) values[index] = first + index * step;
  return row(type, std::move(values));
}

// clang-format off
std::vector<Example> products() {
  const Data i8 = image(int8, 2, 2, {1, 2, 3, 4});
  return {
      // Padding adds nothing, whatever the zero point.
      {Conv2d{.pad = {1, 0, 0, 0}, .acc_type = int32}, {i8, image(int8, 2, 2, {2, 3, 4, 5}), one(int32, 100), one(int8, -1), one(int8, 1)}, {image(int32, 2, 1, {118, 140})}},
      {Conv2d{.acc_type = int32}, {i8, image(int4, 1, 1, {-7}), one(int32), one(int8), one(int4)}, {image(int32, 2, 2, {-7, -14, -21, -28})}},
      {Conv2d{.acc_type = int48}, {image(int16, 1, 1, {-32768}), image(int8, 1, 1, {127}), one(int48, -0x1p40), one(int16), one(int8)}, {image(int48, 1, 1, {-0x1p40 - 32768 * 127})}},
      {Conv2d{.acc_type = fp16}, {image(fp8e4m3, 1, 2, {448, 0.5}), image(fp8e4m3, 1, 2, {2, 3}), one(fp16, 1), one(fp8e4m3), one(fp8e4m3)}, {image(fp16, 1, 1, {898.5})}},
      {Conv3d{}, {{fp32, {1, 2, 1, 1, 1}, {2, 3}}, {fp32, {2, 2, 1, 1, 1}, {1, 10, 100, 1000}}, row(fp32, {1, 2}), one(fp32), one(fp32)}, {{fp32, {1, 1, 1, 1, 2}, {33, 3202}}}},
      {DepthwiseConv2d{}, {{bf16, {1, 1, 1, 2}, {1, 10}}, {bf16, {1, 1, 2, 2}, {1, 2, 3, 4}}, one(bf16, 1), one(bf16), one(bf16)}, {{bf16, {1, 1, 1, 4}, {2, 3, 31, 41}}}},
      {TransposeConv2d{.out_pad = {0, 0, 1, -1}, .stride = {1, 2}, .acc_type = int32}, {image(int8, 1, 2, {2, 11}), image(int8, 1, 3, {1, 2, 3}), one(int32, 100), one(int8, 1), one(int8)}, {image(int32, 1, 5, {100, 101, 102, 113, 120})}},
      {MatMul{}, {{int8, {1, 1, 2}, {-128, 127}}, {int8, {1, 2, 1}, {1, 2}}, one(int8, -2), one(int8, 3)}, {{int32, {1, 1, 1}, {123}}}},
      {MatMul{}, {{fp16, {1, 1, 2}, {2048, 1}}, {fp16, {1, 2, 1}, {1, 1}}, one(fp16), one(fp16)}, {{fp32, {1, 1, 1}, {2049}}}},
      {Fft2d{}, {{fp32, {1, 1, 4}, {0, 1, 0, 0}}, {fp32, {1, 1, 4}, {2, 0, 0, 0}}}, {{fp32, {1, 1, 4}, {1, 0, -1, 0}}, {fp32, {1, 1, 4}, {2, 1, 2, 3}}}},
      {Fft2d{.inverse = true}, {{fp32, {1, 4, 1}, {0, 1, 0, 0}}, {fp32, {1, 4, 1}, {2, 0, 0, 0}}}, {{fp32, {1, 4, 1}, {1, 0, -1, 0}}, {fp32, {1, 4, 1}, {2, 3, 2, 1}}}},
      {Rfft2d{}, {{fp32, {1, 2, 4}, {1, 2, 3, 4, 1, 0, 0, 0}}}, {{fp32, {1, 2, 3}, {11, -1, -1, 9, -3, -3}}, {fp32, {1, 2, 3}, {0, 2, 0, 0, 2, 0}}}},
  };
}

std::vector<Example> reductions() {
  const Data holes{fp32, {3, 2}, {nan, -inf, nan, nan, 1, 2}};
  return {
      {AvgPool2d{.kernel = {1, 2}, .pad = {0, 0, 1, 0}, .acc_type = int32}, {image(int8, 1, 3, {6, 5, 4}), one(int8, 5), one(int8, 10)}, {image(int8, 1, 3, {11, 11, 9})}},
      {AvgPool2d{.kernel = {1, 2}, .pad = {0, 0, 1, 0}}, {image(fp32, 1, 2, {1, 2}), one(fp32), one(fp32)}, {image(fp32, 1, 2, {1, 1.5})}},
      {MaxPool2d{.kernel = {1, 2}, .pad = {0, 0, 0, 1}}, {image(int8, 1, 2, {-3, -128})}, {image(int8, 1, 2, {-3, -128})}},
      {MaxPool2d{.kernel = {1, 2}, .pad = {0, 0, 0, 1}, .nan_mode = ignore}, {image(fp8e4m3, 1, 2, {-3, nan})}, {image(fp8e4m3, 1, 2, {-3, nan})}},
      {ArgMax{1}, {holes}, {row(int32, {0, 0, 1})}},
      {ArgMax{1, ignore}, {holes}, {row(int32, {1, 0, 1})}},
      {ReduceMax{1}, {holes}, {{fp32, {3, 1}, {nan, nan, 2}}}},
      {ReduceMin{1, ignore}, {holes}, {{fp32, {3, 1}, {-inf, nan, 1}}}},
      {ReduceAll{}, {{boolean, {2, 2}, {1, 0, 1, 1}}}, {{boolean, {1, 2}, {1, 0}}}},
      {ReduceAny{}, {{boolean, {2, 2}, {0, 0, 1, 0}}}, {{boolean, {1, 2}, {1, 0}}}},
      {ReduceProduct{}, {row(fp16, {2, -3})}, {one(fp16, -6)}},
      {ReduceSum{}, {row(bf16, {256, 1, 1})}, {one(bf16, 258)}},
  };
}

std::vector<Example> integer_arithmetic() {
  const Data a = row(int8, {12, -1});
  const Data b = row(int8, {10, 1});
  const auto rescale = [](Rescale kind, const Data& x, double m, double shift, double x_zp, double y_zp, const Data& y) {
    return Example{kind, {x, one(kind.scale32 ? int32 : int16, m), one(int8, shift), one(x.type, x_zp), one(y.type, y_zp)}, {y}};
  };
  return {
      {ArithmeticRightShift{}, {row(int8, {-3, 127}), one(int8, 1)}, {row(int8, {-2, 63})}},
      {ArithmeticRightShift{true}, {row(int8, {-3, 127, -3}), row(int8, {1, 1, 0})}, {row(int8, {-1, 64, -3})}},
      {LogicalLeftShift{}, {a, one(int8, 4)}, {row(int8, {-64, -16})}},
      {LogicalRightShift{}, {a, one(int8, 1)}, {row(int8, {6, 127})}},
      {BitwiseAnd{}, {a, b}, {row(int8, {8, 1})}},
      {BitwiseOr{}, {a, b}, {row(int8, {14, -1})}},
      {BitwiseXor{}, {a, b}, {row(int8, {6, -2})}},
      {BitwiseNot{}, {a}, {row(int8, {-13, 0})}},
      {Clz{}, {row(int32, {0, 1, 65536, 65535, -1})}, {row(int32, {32, 31, 15, 16, 0})}},
      {IntDiv{}, {row(int32, {7, -7}), one(int32, 2)}, {row(int32, {3, -3})}},
      {Mul{}, {row(int32, {-3, 3}), one(int32, 1), one(int8, 1)}, {row(int32, {-1, 2})}},
      {Mul{}, {one(int32, 65537), one(int32, 65536), one(int8)}, {one(int32, 65536)}},
      {Mul{}, {one(int16, -32768), one(int16, -32768), one(int8)}, {one(int32, 0x1p30)}},
      {Negate{}, {row(int8, {-128, 5}), one(int8, 1), one(int8, 2)}, {row(int8, {127, -2})}},
      {Table{}, {row(int8, {-128, 127}), ramp(int8, 256, 127, -1)}, {row(int8, {127, -128})}},
      {Table{}, {row(int16, {-32768, 1, 32767}), ramp(int16, 513, -768, 3)}, {row(int32, {-98304, 3, 98301})}},
      rescale({}, row(int32, {1, 2, -2, 5}), 0x1p30, 32, 0, 0, row(int8, {0, 1, 0, 1})),
      rescale({.rounding_mode = RoundingMode::double_round}, row(int32, {1, 2, -2, 5}), 0x1p30, 32, 0, 0, row(int8, {1, 1, -1, 2})),
      rescale({.input_unsigned = true}, row(int8, {-1, 0}), 0x1p30, 30, -128, 1, row(int8, {127, -127})),
      rescale({.output_unsigned = true}, row(int16, {-32768, 32767}), 0x1p30, 29, 0, -32768, row(int16, {0, -1})),
      rescale({.scale32 = false}, one(int48, -0x1p40), 3, 20, 0, 0, one(int32, -3 * 0x1p20)),
      {Rescale{.per_channel = true}, {{int32, {2, 2}, {8, 8, -8, 900}}, row(int32, {0x1p30, 0x1p29}), row(int8, {30, 31}), one(int32), one(int8, -1)}, {{int8, {2, 2}, {7, 1, -9, 127}}}},
  };
}

std::vector<Example> other_elementwise() {
  const Data x = row(fp32, {-1.5, 2, nan});
  const Data p = row(boolean, {0, 1, 1});
  const Data q = row(boolean, {0, 0, 1});
  // In fp16, rounding hides the last bits in which instruction sets may differ.
  const auto at_half = [](const OperatorKind& kind, double value) { return Example{kind, {one(fp16, 0.5)}, {one(fp16, value)}}; };
  return {
      at_half(Erf{}, std::erf(0.5)), at_half(Sigmoid{}, 1 / (1 + std::exp(-0.5))), at_half(Tanh{}, std::tanh(0.5)),
      at_half(Cos{}, std::cos(0.5)), at_half(Sin{}, std::sin(0.5)), at_half(Exp{}, std::exp(0.5)),
      at_half(Log{}, std::log(0.5)), at_half(Reciprocal{}, 2), at_half(Rsqrt{}, std::sqrt(2)),
      at_half(Ceil{}, 1), at_half(Floor{}, 0), at_half(Identity{}, 0.5),
      {Abs{}, {x}, {row(fp32, {1.5, 2, nan})}},
      {Add{}, {{int32, {2, 1}, {1, 2}}, {int32, {1, 2}, {10, 20}}}, {{int32, {2, 2}, {11, 21, 12, 22}}}},
      {Sub{}, {x, one(fp32, 1)}, {row(fp32, {-2.5, 1, nan})}},
      {Pow{}, {one(fp16, 4), one(fp16, 1.5)}, {one(fp16, 8)}},
      {Maximum{}, {x, one(fp32, 1)}, {row(fp32, {1, 2, nan})}},
      {Minimum{ignore}, {x, one(fp32, 1)}, {row(fp32, {-1.5, 1, 1})}},
      {Clamp{-1, 1}, {x}, {row(fp32, {-1, 1, nan})}},
      {Clamp{-1, 1, ignore}, {x}, {row(fp32, {-1, 1, -1})}},
      {Equal{}, {x, x}, {row(boolean, {1, 1, 0})}},
      {Greater{}, {x, one(fp32, -1.5)}, {row(boolean, {0, 1, 0})}},
      {GreaterEqual{}, {x, one(fp32, 2)}, {row(boolean, {0, 1, 0})}},
      {LogicalAnd{}, {p, q}, {q}}, {LogicalOr{}, {p, q}, {p}},
      {LogicalXor{}, {p, q}, {row(boolean, {0, 1, 0})}}, {LogicalNot{}, {p}, {row(boolean, {1, 0, 0})}},
      {Select{}, {p, x, one(fp32, 9)}, {row(fp32, {9, 2, nan})}},
      {Cast{}, {row(fp32, {0.5, 1.5, -2.5, 300, -inf})}, {row(int8, {0, 2, -2, 127, -128})}},
      {Cast{}, {row(int32, {257, 128})}, {row(int8, {1, -128})}},
      {Cast{}, {row(fp32, {17, 19, 500})}, {row(fp8e4m3, {16, 20, nan})}},
      {Cast{}, {row(fp32, {9, 11, 1e5})}, {row(fp8e5m2, {8, 12, inf})}},
      {Identity{}, {row(int4, {-7, 7, 1})}, {row(int4, {-7, 7, 1})}},
  };
}

std::vector<Example> movement() {
  const Data x{int16, {2, 2}, {1, 2, 3, 4}};
  const Data values{fp32, {2, 2, 1}, {1, 2, 3, 4}};
  const Data indices{int32, {2, 1}, {1, 0}};
  const auto resize = [](ResizeMode mode, DType type, const Data& result) {
    return Example{Resize{mode}, {image(type, 1, 2, {10, 50}), sizes({1, 1, 4, 2}), sizes({0, -1}), sizes({0, 1})}, {result}};
  };
  return {
      {Concat{1}, {x, {int16, {2, 1}, {5, 6}}}, {{int16, {2, 3}, {1, 2, 5, 3, 4, 6}}}},
      {Pad{}, {x, sizes({0, 0, 1, 0}), one(int16, 9)}, {{int16, {2, 3}, {9, 1, 2, 9, 3, 4}}}},
      {Reshape{}, {x, sizes({4})}, {row(int16, {1, 2, 3, 4})}},
      {Reshape{}, {one(int16, 7), sizes({})}, {{int16, {}, {7}}}},
      {Reverse{1}, {x}, {{int16, {2, 2}, {2, 1, 4, 3}}}},
      {Slice{}, {x, sizes({1, 0}), sizes({1, 2})}, {{int16, {1, 2}, {3, 4}}}},
      {Tile{}, {x, sizes({1, 2})}, {{int16, {2, 4}, {1, 2, 1, 2, 3, 4, 3, 4}}}},
      {Transpose{{1, 0}}, {x}, {{int16, {2, 2}, {1, 3, 2, 4}}}},
      {Gather{}, {values, indices}, {{fp32, {2, 1, 1}, {2, 3}}}},
      {Scatter{}, {values, indices, {fp32, {2, 1, 1}, {8, 9}}}, {{fp32, {2, 2, 1}, {1, 8, 9, 4}}}},
      resize(ResizeMode::nearest, int8, image(int8, 1, 4, {10, 10, 50, 50})),
      resize(ResizeMode::bilinear, int8, image(int32, 1, 4, {40, 80, 160, 200})),
      resize(ResizeMode::bilinear, fp32, image(fp32, 1, 4, {10, 20, 40, 50})),
  };
}
// clang-format on

std::vector<Example> examples() {
  std::vector<Example> all;
  for (const auto family : {products, reductions, integer_arithmetic, other_elementwise, movement}) {
    std::ranges::move(family(), std::back_inserter(all));
  }
  return all;
}

TEST(TosaOperators, EachHasAnExample) {
  std::set<Op> untested(Op::ALL.begin(), Op::ALL.begin() + Op::IDENTITY);
  untested.erase(Op::CONST);
  for (const Example& example : examples()) untested.erase(example.kind.op());
  EXPECT_THAT(untested, testing::IsEmpty());
}

TEST(TosaOperators, GiveTheSpecifiedValuesOfConstantsAndOfInputs) {
  for (const std::string& engine : harness::engines()) {
    const Context context = harness::make_context(engine);
    for (const Example& example : examples()) {
      for (const size_t variable : std::set<size_t>{0, 1, example.inputs.size()}) {
        const Graph graph = context.compile(load(builder_of(example, variable).build()));
        EXPECT_EQ(run(context, graph, example.inputs), texts_of(example.outputs))
            << *example.kind.op().name() << " with " << variable << " inputs on " << engine;
      }
    }
  }
}

void expect_same_when_saved(const Example& example, const std::string& name, size_t variable = 1) {
  SCOPED_TRACE(std::string(*example.kind.op().name()) + " in " + name);
  const harness::Folder folder;
  const Context context({.threads = 1});
  ASSERT_NO_THROW(load(builder_of(example, variable).build()).save(folder / name));
  EXPECT_EQ(run(context, context.compile(Model::load(folder / name)), example.inputs), texts_of(example.outputs));
}

TEST(TosaOperators, AllAreSavedAsTosa) {
  for (const Example& example : examples()) expect_same_when_saved(example, "saved.tosa");
}

TEST(TosaOperators, AllAreSavedAsOnnx) {
  for (const Example& example : examples()) {
    for (const size_t variable : std::set<size_t>{1, example.inputs.size()})
      expect_same_when_saved(example, "saved.onnx", variable);
  }
}

TEST(TosaOperators, ThoseOfFloatsAreSavedAsWebnn) {
  const auto is_in_webnn = [](const Data& data) { return data.type == fp32 || data.type == fp16; };
  for (const Example& example : examples()) {
    if (!is_in_webnn(example.inputs[0]) || !is_in_webnn(example.outputs[0])) continue;
    expect_same_when_saved(example, "saved.webnn");
  }
}

TEST(TosaOperators, AZeroPointThatOnlyARunKnowsIsCheckedThen) {
  const Example negation{Negate{}, {one(fp32, 1), one(fp32), one(fp32)}, {one(fp32, -1)}};
  const Context context;
  const Graph graph = context.compile(load(builder_of(negation, 3).build()));
  EXPECT_EQ(run(context, graph, negation.inputs), texts_of(negation.outputs));
  EXPECT_THAT(refusal([&] { run(context, graph, {one(fp32), one(fp32), one(fp32, 2)}); }, ErrorKind::invalid_file),
              testing::EndsWith(R"((NEGATE): output_zp "x2" (fp32[1]) is 2, but must be 0 unless it is int8)"));
}

}  // namespace
}  // namespace weft::tosa::fixture
