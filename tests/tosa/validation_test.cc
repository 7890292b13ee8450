// What is refused and how it is worded, and targets. `make test-tosa` breaks every rule that Arm's generator knows.
#include <gmock/gmock.h>

#include "harness/refusal.h"
#include "tosa/fixture.h"

namespace weft::tosa::fixture {
namespace {

using enum DType;
using namespace kind;
using harness::refusal;
using testing::ElementsAre;
using testing::EndsWith;

std::vector<std::string> messages(const File& file, const Target& target = Target::all()) {
  std::vector<std::string> all;
  for (const Problem& problem : validate(file, target)) all.push_back(problem.message);
  return all;
}

TEST(TosaValidation, NamesTheBrokenRule) {
  const Data x{fp32, {2, 3}};
  const Data image{fp32, {1, 4, 4, 2}};
  const Data zero = one(fp32);
  const std::vector<Data> convolved{image, {fp32, {5, 3, 3, 2}}, zero, zero, zero};
  const Data result{fp32, {1, 2, 2, 5}};
  const std::vector<Data> rescaled{one(int32), one(int32), one(int8), one(int32), one(int8)};
  // clang-format off
  const std::vector<std::pair<Example, std::string>> cases{
      {{Add{}, {x}, {x}}, "it has 1 input, but must have 2"},
      {{Add{}, {x, {fp16, {2, 3}}}, {x}}, R"(input2 "x1" (fp16[2,3]) must have the type of "x0" (fp32[2,3]))"},
      {{Add{}, {x, {fp32, {3}}}, {x}}, R"("x1" (fp32[3]) must have the rank of "x0" (fp32[2,3]))"},
      {{Add{}, {x, {fp32, {2, 2}}}, {x}}, R"("x1" (fp32[2,2]) does not broadcast with [2,3])"},
      {{Add{}, {one(int8), one(int8)}, {one(int8)}}, R"(it is not defined for "x0" (int8[1]))"},
      {{Cast{}, {one(fp16)}, {one(bf16)}}, "it is not defined from fp16 to bf16"},
      {{Conv2d{.acc_type = fp16}, convolved, {result}}, "it is not defined from fp32 and fp32 to fp32 with acc_type fp16"},
      {{Conv2d{.stride = {2, 1}}, convolved, {result}}, "the kernel has 1 to move, which the stride of 2 does not divide"},
      {{Conv2d{.dilation = {1, 0}}, convolved, {result}}, "dilation is [1,0], but each entry must be 1 or more"},
      {{Conv2d{}, convolved, {image}}, R"(output "y0" (fp32[1,4,4,2]) must have the shape [1,2,2,5])"},
      {{TransposeConv2d{.out_pad = {-3}}, convolved, {result}}, "must cut less than the kernel, [3,3]"},
      {{MaxPool2d{.pad = {1}}, {image}, {image}}, "pad is [1,0,0,0], but must be less than the kernel, [1,1]"},
      {{MaxPool2d{}, {x}, {x}}, R"(input "x0" (fp32[2,3]) must have rank 4)"},
      {{Negate{}, {x, one(fp32, 1), zero}, {x}}, R"(input_zp "x1" (fp32[1]) is 1, but must be 0 unless it is int8)"},
      {{Clamp{2, 1}, {x}, {x}}, "min_val, 2, must be at most max_val, 1"},
      {{Maximum{NanPropagationMode::unknown}, {x, x}, {x}}, "nan_mode must be PROPAGATE or IGNORE"},
      {{Mul{}, {x, x, one(int8, 1)}, {x}}, "shift is 1, but must be 0 for fp32"},
      {{Table{}, {one(int8), one(int8)}, {one(int8)}}, "must have 256 elements"},
      {{ReduceSum{-1}, {x}, {x}}, R"(axis is -1, but must be from 0 to 1 for "x0" (fp32[2,3]))"},
      {{Transpose{{1, 1}}, {x}, {x}}, R"(perms is [1,1], but must name each axis of "x0" (fp32[2,3]) once)"},
      {{Slice{}, {x, sizes({1, 0}), sizes({2, 3})}, {x}}, R"(reach beyond axis 0 of "x0" (fp32[2,3]))"},
      {{Tile{}, {x, sizes({0x1p62, 1})}, {x}}, "which is beyond any tensor's sizes"},
      {{Reshape{}, {x, row(int32, {2, 3})}, {x}}, "must be a shape that CONST_SHAPE gives"},
      {{Rfft2d{}, {{fp32, {1, 3, 4}}}, {{fp32, {1, 3, 3}}, {fp32, {1, 3, 3}}}}, "must be a power of two"},
      {{Resize{}, {image, sizes({1, 16, 1, 1}), sizes({0, 0}), sizes({0, 0})}, {image}}, "must be above 1/16, with n at most 2048"},
      {{Rescale{.output_unsigned = true}, rescaled, {one(int8)}}, "neither side can be unsigned from int32 to int8"},
      {{Rescale{.scale32 = false}, rescaled, {one(int8)}}, "must be int16 when scale32 is false"},
      {{Identity{}, {one(int4, -8)}, {one(int4)}}, "holds -8, but int4 starts at -7"},
      {{VariableRead{}, {}, {x}}, "the input must be a variable"},
      {{CondIf{"yes", "no"}, {one(boolean)}, {x}}, R"(there is no region "yes")"},
      {{WhileLoop{"main", "main"}, {x}, {x}}, R"(region "main" would run inside itself)"},
  };
  // clang-format on
  for (const auto& [example, message] : cases) {
    EXPECT_THAT(refusal([&] { builder_of(example, 0).build(); }), EndsWith(message));
  }
}

// abs(x + x)
std::vector<std::byte> two_steps() {
  Builder builder;
  builder.input({"x", fp32, {2}});
  builder.add(Add{}, {"x", "x"}, {{"sum", fp32, {2}}});
  builder.add(Abs{}, {"sum"}, {{"y", fp32, {2}}});
  builder.output("y");
  return builder.build();
}

TEST(TosaValidation, ChecksHowOperatorsAreJoined) {
  const std::vector<std::byte> bytes = two_steps();
  const auto after = [&](void (*change)(Block&)) {
    File file = parse(bytes);
    change(file.regions[0].blocks[0]);
    return messages(file);
  };
  EXPECT_THAT(after([](Block& block) { std::swap(block.operators[0], block.operators[1]); }), ElementsAre());
  EXPECT_THAT(after([](Block& block) { block.operators[0].inputs[1] = "y"; }),
              ElementsAre("its inputs depend on a cycle of operators"));
  EXPECT_THAT(after([](Block& block) { block.operators[0].inputs[1] = "z"; }), ElementsAre(R"("z" is not declared)"));
  EXPECT_THAT(after([](Block& block) { block.inputs.clear(); }),
              ElementsAre(R"("x" is neither an input nor the output of an operator)"));
  EXPECT_THAT(after([](Block& block) { block.inputs.emplace_back("y"); }),
              ElementsAre(R"("y" is given a value twice)"));
  EXPECT_THAT(after([](Block& block) { block.tensors.push_back(block.tensors[0]); }),
              ElementsAre(R"("x" is declared twice)"));
  EXPECT_THAT(after([](Block& block) { block.tensors[0].is_unranked = true; }),
              ElementsAre(R"("x" has no known rank)"));
  EXPECT_THAT(after([](Block& block) { block.outputs.clear(); }), ElementsAre("it has no output"));
  EXPECT_THAT(after([](Block& block) { block.operators[0].op = Op(76); }),
              ElementsAre(testing::StartsWith("its number is 76")));
  EXPECT_THAT(after([](Block& block) { block.operators[1].op = Op::CLAMP; }),
              ElementsAre("it has the attributes of another operator"));
  EXPECT_THAT(messages(File()), ElementsAre("the file has no region"));
}

TEST(TosaValidation, LocatesEveryProblem) {
  const std::vector<std::byte> bytes = two_steps();
  const std::vector<Problem> problems = validate(parse(bytes), Target::parse("pro-int"));
  ASSERT_EQ(problems.size(), 2);
  EXPECT_EQ(to_string(problems[1]),
            R"(region "main", block "main", operator 1 (ABS): it needs PRO-FP, which the target lacks)");
}

TEST(TosaTargets, TheLeastSufficesAndNothingLessDoes) {
  const Data deep{int32, {1, 1, 1, 1, 1, 1, 1}};
  // clang-format off
  const std::vector<std::pair<Example, std::string>> cases{
      {{Add{}, {one(int32), one(int32)}, {one(int32)}}, "PRO-INT, 8K"},
      {{ArgMax{}, {one(fp32)}, {{int32, {}}}}, "PRO-FP, 8K"},
      {{Cast{}, {one(bf16)}, {one(fp8e5m2)}}, "PRO-FP, EXT-BF16, EXT-FP8E5M2, 8K"},
      {{Concat{}, {one(int16)}, {one(int16)}}, "PRO-INT, EXT-INT16, 8K"},
      {{Negate{}, {one(int8), one(int8), one(int8)}, {one(int8)}}, "PRO-INT, EXT-DYNAMIC, 8K"},
      {{Clz{}, {deep}, {deep}}, "PRO-INT, none"},
      {{MaxPool2d{.stride = {8193, 1}}, {{fp16, {1, 1, 1, 1}}}, {{fp16, {1, 1, 1, 1}}}}, "PRO-FP, none"},
  };
  // clang-format on
  for (const auto& [example, expected] : cases) {
    const std::vector<std::byte> bytes = builder_of(example, 3).build();
    const File file = parse(bytes);
    const Target least = least_target(file);
    EXPECT_EQ(to_string(least), expected);
    EXPECT_EQ(Target::parse(expected), least);
    EXPECT_THAT(messages(file, least), ElementsAre());
    for (const Extension extension : least.extensions) {
      Target less = least;
      less.extensions.erase(extension);
      EXPECT_THAT(messages(file, less), ElementsAre(testing::HasSubstr(to_string(extension))));
    }
    EXPECT_EQ(messages(file, {least.profiles, least.extensions, Level::eight_k}).empty(),
              least.level == Level::eight_k);
  }
}

TEST(TosaTargets, MustBeOnesThatAnImplementationCouldOffer) {
  EXPECT_EQ(refusal([] { Target::parse("PRO-INT+EXT-BF16"); }), "the target has EXT-BF16, so it must have PRO-FP");
  EXPECT_EQ(refusal([] { validate({}, Target()); }), "the target must have PRO-INT, PRO-FP or both");
}

TEST(TosaLoading, ListsWhatWeftCannotRun) {
  const Data deep{int32, std::vector(9, 1)};
  EXPECT_THAT(refusal([&] { load(builder_of({Clz{}, {deep}, {deep}}, 1).build()); }, ErrorKind::unsupported),
              EndsWith("has more axes than weft's limit of 8"));
  EXPECT_THAT(
      refusal([&] { load(builder_of({Custom{"f", "d"}, {}, {one(fp32)}}, 0).build()); }, ErrorKind::unsupported),
      EndsWith(R"((CUSTOM): no function was given to weft::tosa::load for "f" of the domain "d")"));
}

}  // namespace
}  // namespace weft::tosa::fixture
