#include "weft/tosa/builder.h"

#include <gmock/gmock.h>

#include "harness/refusal.h"
#include "weft/tosa/file.h"

namespace weft::tosa {
namespace {

using harness::refusal;
using testing::ElementsAre;

std::vector<std::byte> clamp_and_transpose() {
  Builder builder;
  builder.input({"x", DType::fp16, {2, 3}});
  builder.add(kind::Clamp{.min_val = -0.1, .max_val = 6}, {"x"}, {{"clamped", DType::fp16, {2, 3}}});
  builder.add(kind::Transpose{.perms = {1, 0}}, {"clamped"}, {{"turned", DType::fp16, {3, 2}}});
  builder.add(kind::Reshape{}, {"turned", builder.shape("flat", {6})}, {{"y", DType::fp16, {6}}});
  builder.output("y");
  return builder.build();
}

TEST(TosaAttributes, AreComparedAndPrinted) {
  const OperatorKind clamp = kind::Clamp{.min_val = 0, .max_val = 6};
  EXPECT_TRUE(clamp == OperatorKind(clamp.attributes()));
  EXPECT_FALSE(clamp == kind::Clamp{});
  EXPECT_FALSE(OperatorKind(kind::Add{}) == kind::Sub{});
  const std::array first{std::byte{7}};
  const std::array second = first;
  EXPECT_TRUE((kind::Custom{"a", "b", first} == kind::Custom{"a", "b", second}));
  EXPECT_FALSE((kind::Custom{"a", "b", first} == kind::Custom{"a", "b"}));
  EXPECT_EQ(to_string(clamp), "CLAMP {min_val: 0, max_val: 6, nan_mode: propagate}");
  EXPECT_EQ(to_string(Op(99)), "number 99");
  EXPECT_NE(std::hash<Op>()(Op::ADD), std::hash<Op>()(Op::SUB));
}

TEST(TosaBuilder, WritesWhatTheParserReadsAndTheSameBytesEachTime) {
  const std::vector<std::byte> bytes = clamp_and_transpose();
  EXPECT_EQ(bytes, clamp_and_transpose());
  const File file = parse(bytes);
  EXPECT_EQ(to_string(file.version), "1.0.0");
  const Block& block = file.regions.at(0).blocks.at(0);
  EXPECT_EQ(block.name, "main");
  EXPECT_THAT(block.inputs, ElementsAre("x"));
  EXPECT_THAT(block.outputs, ElementsAre("y"));
  ASSERT_EQ(block.operators.size(), 4);
  EXPECT_EQ(std::get<kind::Clamp>(block.operators[0].attributes).min_val, -0.0999755859375);
  EXPECT_EQ(std::get<kind::Transpose>(block.operators[1].attributes).perms[0], 1);
  EXPECT_EQ(std::get<kind::Empty>(block.operators[3].attributes).op, Op::RESHAPE);
  EXPECT_THAT(block.operators[3].inputs, ElementsAre("turned", "flat"));
  EXPECT_EQ(block.shapes.at(0)[0], 6);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(block.shapes[0].data.data()) % 8, 0);
}

TEST(TosaBuilder, RefusesWhatOneCallCanSee) {
  Builder builder;
  builder.input({"x", DType::int8, {2}});
  const std::array<std::byte, 3> three{};
  EXPECT_EQ(refusal([&] { builder.input({"x", DType::int8, {2}}); }), R"("x" is declared twice)");
  EXPECT_EQ(refusal([&] { builder.input({"y", DType::int8, {-1}}); }), R"("y" (int8[-1]) has a size below 1)");
  EXPECT_EQ(refusal([&] { builder.constant({"w", DType::int48, {1}, three}); }),
            R"(CONST: "w" (int48[1]) takes 6 bytes, but its data have 3)");
  EXPECT_EQ(refusal([&] { builder.add(kind::Clamp{.max_val = 200}, {"x"}, {{"y", DType::int8, {2}}}); }),
            "CLAMP: max_val is 200, which is not a value of int8");
  EXPECT_EQ(refusal([&] { builder.add(kind::Empty{Op::CONCAT}, {"x"}, {{"y", DType::int8, {2}}}); }),
            "CONCAT: the operator has attributes, so it must be given as its own kind");
  builder.output("x");
  EXPECT_EQ(parse(builder.build()).regions.size(), 1);
  EXPECT_EQ(refusal([&] { builder.build(); }, ErrorKind::invalid_state), "the builder has already built its file");
}

}  // namespace
}  // namespace weft::tosa
