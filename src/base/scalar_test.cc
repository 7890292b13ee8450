#include "base/scalar.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>

#include "base/narrow_float.h"

namespace weft {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Around every finite value: it survives, and what lies between it and the next goes to the nearer, or the even one.
void check_rounding(uint16_t (*narrow)(double), float (*widen)(uint16_t), uint16_t infinity_bits) {
  for (uint16_t bits = 0; bits < infinity_bits; ++bits) {
    const double value = widen(bits);
    const double step = bits + 1 == infinity_bits ? value - widen(bits - 1) : widen(bits + 1) - value;
    const double tie = value + step / 2;
    ASSERT_EQ(narrow(value), bits);
    ASSERT_EQ(narrow(-value), bits | 0x8000);
    ASSERT_EQ(widen(bits | 0x8000), -value);
    ASSERT_EQ(narrow(std::nextafter(tie, 0)), bits);
    ASSERT_EQ(narrow(tie), bits + bits % 2);
    ASSERT_EQ(narrow(std::nextafter(tie, infinity)), bits + 1);
  }
  EXPECT_EQ(widen(infinity_bits), infinity);
  EXPECT_EQ(narrow(infinity), infinity_bits);
  EXPECT_EQ(narrow(1e300), infinity_bits);
  EXPECT_EQ(narrow(-5e-324), 0x8000);
  EXPECT_TRUE(std::isnan(widen(infinity_bits + 1)));
  EXPECT_TRUE(std::isnan(widen(narrow(not_a_number))));
}

// The values are those of the Open Compute Project's specification of the two formats.
TEST(NarrowFloat, Float8HasTheSpecifiedValues) {
  using Cases = std::initializer_list<std::pair<uint8_t, double>>;
  for (const auto& [bits, value] :
       Cases{{0x01, 0x1p-9}, {0x07, 0x7p-9}, {0x08, 0x1p-6}, {0x38, 1}, {0x78, 256}, {0x7e, 448}, {0xc4, -3}}) {
    EXPECT_EQ(from_float8_e4m3fn(bits), value);
    EXPECT_EQ(to_float8_e4m3fn(value), bits);
  }
  for (const auto& [bits, value] :
       Cases{{0x01, 0x1p-16}, {0x04, 0x1p-14}, {0x3c, 1}, {0x7b, 57344}, {0xc2, -3}, {0xfc, -infinity}}) {
    EXPECT_EQ(from_float8_e5m2(bits), value);
    EXPECT_EQ(to_float8_e5m2(value), bits);
  }
  EXPECT_TRUE(std::isnan(from_float8_e4m3fn(0xff)) && std::isnan(from_float8_e5m2(0x7d)));
}

TEST(NarrowFloat, Float8RoundsTiesToEvenAndDoesNotSaturate) {
  using Cases = std::initializer_list<std::pair<double, uint8_t>>;
  for (const auto& [value, bits] :
       Cases{{17, 0x58}, {19, 0x5a}, {0x1p-10, 0}, {-0x1p-11, 0x80}, {464, 0x7e}, {465, 0x7f}, {infinity, 0x7f}}) {
    EXPECT_EQ(to_float8_e4m3fn(value), bits) << value;
  }
  for (const auto& [value, bits] : Cases{{9, 0x48}, {11, 0x4a}, {0x3p-17, 0x02}, {61439, 0x7b}, {61440, 0x7c}}) {
    EXPECT_EQ(to_float8_e5m2(value), bits) << value;
  }
}

TEST(NarrowFloat, Float16RoundsOnceToTheNearest) {
  EXPECT_EQ(from_float16(0x0001), 0x1p-24);
  EXPECT_EQ(from_float16(0x3e00), 1.5);
  EXPECT_EQ(from_float16(0x7bff), 65504);
  check_rounding(to_float16, from_float16, 0x7c00);
}

TEST(NarrowFloat, Bfloat16RoundsOnceToTheNearest) {
  EXPECT_EQ(from_bfloat16(0x3fc0), 1.5);
  check_rounding(to_bfloat16, from_bfloat16, 0x7f80);
}

TEST(Scalar, CastsFollowTheirRules) {
  const auto real = [](double value) { return Scalar::from_real(float64, value); };
  const auto integer = [](int64_t value) { return Scalar::from_integer(int64, value); };
  const struct {
    Scalar from;
    DataType to;
    const char* expected;
  } cases[] = {
      {real(-2.9), int32, "-2"},
      {real(-2.9), uint8, "0"},
      {real(300), int8, "127"},
      {real(-9), int4, "-8"},
      {real(0x1p63), int64, "9223372036854775807"},
      {real(0x1p63), uint64, "9223372036854775808"},
      {real(infinity), uint64, "18446744073709551615"},
      {real(-infinity), int64, "-9223372036854775808"},
      {real(not_a_number), int32, "0"},
      {real(not_a_number), boolean, "1"},
      {real(-0.0), boolean, "0"},
      {real(0.1), float16, "0.099975586"},
      {real(-1e39), float32, "-inf"},
      {integer(200), int8, "-56"},
      {integer(-1), uint4, "15"},
      {integer(-1), uint64, "18446744073709551615"},
      {integer(256), boolean, "1"},
      {integer(65520), float16, "inf"},
      {Scalar::highest(uint64), float32, "1.8446744e+19"},
      {Scalar::highest(uint64), int16, "-1"},
  };
  for (const auto& [from, to, expected] : cases) {
    EXPECT_EQ(to_string(from.cast(to)), expected) << to_string(from) << " as " << to_string(to);
  }
}

TEST(Scalar, AWideIntegerIsRoundedOnce) {
  // The first two lie just above a tie of the narrow type, by less than a double can tell.
  for (const DataType type : {int64, uint64}) {
    const auto power = [](int exponent) { return int64_t{1} << exponent; };
    EXPECT_EQ(Scalar::from_integer(type, power(60) + power(36) + 1).cast(float32).real(), 0x1p60 + 0x1p37);
    EXPECT_EQ(Scalar::from_integer(type, power(60) + power(52) + 1).cast(bfloat16).real(), 0x1p60 + 0x1p53);
    EXPECT_EQ(Scalar::from_integer(type, power(60) + power(36)).cast(float32).real(), 0x1p60);
    EXPECT_EQ(Scalar::from_integer(type, power(60) + 1).cast(float64).real(), 0x1p60);
  }
  EXPECT_EQ(Scalar::lowest(int64).cast(bfloat16).real(), -0x1p63);
}

TEST(Scalar, StoresAndLoadsEveryTypeAtAnyAlignment) {
  for (const DataType type : all_data_types) {
    const std::array values{Scalar::highest(type), Scalar::lowest(type), Scalar::from_real(type, -1.25)};
    std::array<std::byte, 25> room{};
    // Backwards, so that a store which is too wide spoils its neighbour.
    for (int index = 2; index >= 0; --index) values[index].store(&room[1], index);
    for (int index = 0; index < 3; ++index) {
      EXPECT_TRUE(Scalar::load(type, &room[1], index) == values[index]) << to_string(type) << " " << index;
    }
  }
}

}  // namespace
}  // namespace weft
