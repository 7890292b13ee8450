#include "ir/tape.h"

#include <gtest/gtest.h>

#include <limits>

#include "weft/error.h"

namespace weft::ir {
namespace {

std::optional<int64_t> replayed(const Tape& tape, Dim dim, const std::vector<int64_t>& parameters) {
  Sizes sizes;
  return tape.replay(parameters, sizes) ? std::optional(sizes(dim)) : std::nullopt;
}

TEST(Tape, ReplaysArithmeticAtOtherSizes) {
  Tape tape;
  const Dim height = tape.parameter(224);
  const Dim rows = (height + 6 - 7) / 2 + 1;
  EXPECT_EQ(rows.example(), 112);
  EXPECT_EQ(replayed(tape, rows, {33}), 17);
  EXPECT_EQ(replayed(tape, rows, {0}), 0);  // Division rounds down.
}

TEST(Tape, OnlyABranchRecordsAGuard) {
  Tape tape;
  const Dim length = tape.parameter(10);
  const Dim clipped = select(length < 16, length, 16);
  EXPECT_EQ(replayed(tape, clipped, {20}), 16);
  ASSERT_TRUE(length < 16);
  EXPECT_EQ(replayed(tape, clipped, {15}), 15);
  EXPECT_EQ(replayed(tape, clipped, {20}), std::nullopt);
}

TEST(Tape, ProductsCancelWithoutFixingTheirFactors) {
  Tape tape;
  const Dim batch = tape.parameter(1);
  const Dim length = tape.parameter(1);
  const Dim width = (batch * 12 * length * 32) / (length * batch);
  EXPECT_TRUE(same(width, 384));
  EXPECT_FALSE(same(batch, length));
  EXPECT_EQ(replayed(tape, width, {3, 7}), 384);
  EXPECT_EQ(replayed(tape, width, {0, 7}), std::nullopt);
}

TEST(Tape, SizesThatAGuardMadeEqualAreTheSame) {
  Tape tape;
  const Shape ids{tape.parameter(2), tape.parameter(5)};
  const Shape mask{tape.parameter(2), tape.parameter(5)};
  const Dim earlier_product = product(mask);
  EXPECT_FALSE(same(ids, mask));
  ASSERT_TRUE(equal(ids, mask));
  EXPECT_TRUE(same(ids, mask));
  EXPECT_TRUE(same(earlier_product, product(ids)));
  EXPECT_EQ(replayed(tape, earlier_product, {3, 4, 3, 4}), 12);
  EXPECT_EQ(replayed(tape, earlier_product, {3, 4, 4, 3}), std::nullopt);
}

TEST(Tape, RealsRoundAsTheModelDoes) {
  Tape tape;
  const Dim scaled = (Real(tape.parameter(10)) * 0.7F).rounded_to_float32().floor();
  EXPECT_EQ(scaled.example(), 7);  // In double, 10 * 0.7f is just below 7.
  EXPECT_EQ(replayed(tape, scaled, {15}), 10);
}

TEST(Tape, OverflowThrowsWhenTracedAndFailsWhenReplayed) {
  constexpr int64_t huge = std::numeric_limits<int64_t>::max();
  EXPECT_THROW(Dim(huge) + 1, Error);
  EXPECT_THROW(Dim(1) / 0, Error);
  Tape tape;
  const Dim doubled = tape.parameter(3) * 2;
  EXPECT_EQ(replayed(tape, doubled, {huge}), std::nullopt);
}

TEST(Tape, AProvisionalTapePassesChecksAndLearnsNothing) {
  Tape tape(Tape::Mode::provisional);
  const Dim size = tape.parameter(7);
  EXPECT_TRUE((size == 3).holds());
  EXPECT_TRUE(size == 7);
  EXPECT_FALSE(size.is_static());
  EXPECT_FALSE((Dim(7) == 3).holds());
}

}  // namespace
}  // namespace weft::ir
