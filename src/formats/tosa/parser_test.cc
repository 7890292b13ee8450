#include <gmock/gmock.h>

#include <unordered_set>

#include "harness/refusal.h"
#include "weft/context.h"
#include "weft/tosa.hpp"

namespace weft::tosa {
namespace {

using harness::refusal;

std::vector<std::byte> small_network() {
  const std::array<std::byte, 8> zeros{};
  Builder builder;
  builder.input({"x", DType::int8, {1, 3, 3, 1}});
  builder.constant({"w", DType::int8, {2, 2, 2, 1}, zeros});
  builder.constant({"b", DType::int32, {2}, zeros});
  builder.constant({"z", DType::int8, {1}, std::span(zeros).first(1)});
  builder.add(kind::Conv2d{.acc_type = DType::int32}, {"x", "w", "b", "z", "z"}, {{"c", DType::int32, {1, 2, 2, 2}}});
  builder.add(kind::Reshape{}, {"c", builder.shape("s", {8})}, {{"y", DType::int32, {8}}});
  builder.output("y");
  return builder.build();
}

TEST(TosaOp, KnowsTheOperatorsOfOneVersion) {
  EXPECT_EQ(std::unordered_set(Op::ALL.begin(), Op::ALL.end()).size(), 75);
  EXPECT_EQ(Op(15).name(), "ADD");
  EXPECT_EQ(Op(Op::RESCALE).get(), 66);
  EXPECT_EQ(Op(Op::CONV2D).arity(), (Arity{5, 5, 1, 1}));
  EXPECT_EQ(Op(Op::COND_IF).arity(), (Arity{1, {}, 0, {}}));
  for (const Op other : {Op(0), Op(76)}) EXPECT_FALSE(other.is_tosa_1_0() || other.name() || other.arity());
}

TEST(TosaParser, CopiesNoData) {
  const std::vector<std::byte> bytes = small_network();
  const File file = parse(bytes);
  const std::span<const std::byte> weights = file.regions[0].blocks[0].tensors[1].data;
  EXPECT_EQ(weights.size(), 8);
  EXPECT_TRUE(weights.data() > bytes.data() && weights.data() < bytes.data() + bytes.size());
}

TEST(TosaParser, KeepsToItsLimits) {
  const std::vector<std::byte> bytes = small_network();
  EXPECT_EQ(parse(bytes, {.nodes = 6}).regions.size(), 1);
  EXPECT_EQ(refusal([&] { parse(bytes, {.nodes = 5}); }, ErrorKind::over_limit),
            R"(TOSA 1.0.0: the file has 6 operators or more, but the limit "nodes" allows 5)");
  EXPECT_THAT(refusal([&] { load(bytes, {.limits = {.rank = 1}}); }, ErrorKind::over_limit),
              testing::EndsWith(R"(axes, but the limit "rank" is 1)"));
}

TEST(TosaParser, RefusesALaterOperator) {
  Builder builder;
  builder.add(kind::Sin{}, {builder.input({"x", DType::fp32, {}})}, {{"y", DType::fp32, {}}});
  builder.output("y");
  const std::vector<std::byte> bytes = builder.build();
  std::vector<std::string> refusals;
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != std::byte{Op::SIN}) continue;
    std::vector<std::byte> later = bytes;
    later[at] = std::byte{76};
    refusals.push_back(refusal([&] { parse(later); }, ErrorKind::unsupported));
  }
  EXPECT_THAT(refusals,
              testing::Contains(testing::EndsWith("operator 0: its number is 76, and those of TOSA 1.0 end at 75")));
}

TEST(TosaParser, ADamagedFileLoadsOrIsRefused) {
  const std::vector<std::byte> bytes = small_network();
  const Context context({.backend = "reference"});
  size_t refused = 0;
  const auto try_to_compile = [&](const std::vector<std::byte>& damaged) {
    try {
      context.compile(load(damaged));
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::internal) << error.what();
      ++refused;
    }
  };
  for (size_t at = 0; at < bytes.size(); ++at) {
    try_to_compile({bytes.begin(), bytes.begin() + at});
    for (const std::byte change : {std::byte{1}, std::byte{4}, std::byte{0x80}}) {
      std::vector<std::byte> damaged = bytes;
      damaged[at] ^= change;
      try_to_compile(damaged);
    }
  }
  EXPECT_GT(refused, 2 * bytes.size());
}

}  // namespace
}  // namespace weft::tosa
