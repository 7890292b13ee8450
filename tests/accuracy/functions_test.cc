// Sweeps each function against the C library's double. WEFT_SWEEP_STEP sets how many float32 values lie between two
// that are tried; 1 tries them all. Each test records its worst error, which --gtest_output shows.
#include "accuracy/functions.h"

#include <gtest/gtest.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <numbers>

#include "accuracy/error.h"
#include "base/format.h"
#include "base/narrow_float.h"
#include "harness/backends.h"
#include "harness/trial.h"

namespace weft::accuracy {
namespace {

using harness::Array;

// What an even sweep would step over: the special values, and the neighbours of the points where a function changes
// its formula, leaves the range, or has a zero or a pole.
std::vector<float> landmarks() {
  std::vector<double> points{0,      0x1p-126, 0.5,    0.875,  1,      1.5,    2.5,    3,       87.336544, 88.722839,
                             103.97, 0x1p15,   0x1p22, 0x1p23, 0x1p24, 0x1p31, 0x1p64, 0x1p126, infinity};
  for (int turns = 1; turns < 1 << 16; turns += 1 + turns / 16) points.push_back(turns * std::numbers::pi / 2);
  std::vector<float> values;
  for (const double point : points) {
    for (int offset = -3; offset <= 3; ++offset) {
      const auto value = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(point)) + offset);
      values.insert(values.end(), {value, -value});
    }
  }
  return values;
}

class FunctionAccuracy : public testing::TestWithParam<std::tuple<size_t, std::string>> {
 protected:
  Array apply(const Array& input) const {
    harness::Trial trial(std::get<1>(GetParam()), harness::Feed::inputs);
    const Operand x = trial.add("x", input);
    const Operand y = function_.build != nullptr ? function_.build(trial.builder, x)
                                                 : trial.builder.apply(function_.name, {{"input", x}})[0];
    return std::move(trial.run({{"y", y}})[0]);
  }

  void note(DataType type, double x, double y) {
    const double exact = function_.exact(x);
    worst_.note(ulp_error(type, y, exact, function_.scale), x);
  }

  void sweep(const std::vector<float>& values) {
    Array input({float32, {std::ssize(values)}});
    std::memcpy(input.bytes.data(), values.data(), input.bytes.size());
    const Array output = apply(input);
    for (size_t index = 0; index < values.size(); ++index) note(float32, values[index], output[index].real());
  }

  void expect_within(double bound) const {
    RecordProperty("ulp", format("{:.3f}", worst_.error));
    EXPECT_LE(worst_.error, bound) << format("at {:.9g}", worst_.at);
  }

  const Function& function_ = functions()[std::get<0>(GetParam())];
  Worst worst_;
};

TEST_P(FunctionAccuracy, Float32) {
  sweep(landmarks());
  const char* setting = std::getenv("WEFT_SWEEP_STEP");
  const uint64_t step = setting != nullptr ? std::stoul(setting) : 32771;
  ASSERT_GT(step, 0);
  constexpr size_t batch = 1 << 20;
  for (uint64_t bits = 0; bits <= UINT32_MAX;) {
    std::vector<float> values;
    for (; bits <= UINT32_MAX && values.size() < batch; bits += step) {
      values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    sweep(values);
  }
  expect_within(function_.bound);
}

TEST_P(FunctionAccuracy, EveryFloat16) {
  Array input({float16, {1 << 16}});
  for (size_t bits = 0; bits < 1 << 16; ++bits) std::memcpy(&input.bytes[2 * bits], &bits, 2);
  const Array output = apply(input);
  for (int bits = 0; bits < 1 << 16; ++bits) note(float16, from_float16(bits), output[bits].real());
  expect_within(std::min(function_.bound, float16_bound));
}

INSTANTIATE_TEST_SUITE_P(, FunctionAccuracy,
                         testing::Combine(testing::Range<size_t>(0, functions().size()),
                                          testing::ValuesIn(harness::engines())),
                         [](const auto& info) {
                           std::string name = functions()[std::get<0>(info.param)].name;
                           std::ranges::replace_if(
                               name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
                           return name + "_" + std::get<1>(info.param);
                         });

class ConversionAccuracy : public testing::TestWithParam<std::string> {};

// Each finite float16 value, the tie between it and the next, and the float32 values on either side of that tie.
TEST_P(ConversionAccuracy, Float16RoundsToNearestAndTiesToEven) {
  constexpr int infinite = 0x7c00;
  std::vector<float> values;
  std::vector<uint16_t> expected;
  for (int bits = 0; bits < infinite; ++bits) {
    const int exponent = std::max(bits >> 10, 1);
    const float value = std::ldexp(static_cast<float>(bits - ((exponent - 1) << 10)), exponent - 25);
    const float tie = value + std::ldexp(1.0F, exponent - 26);
    for (const auto& [x, nearest] : {std::pair{value, bits},
                                     {std::nextafter(tie, 0.0F), bits},
                                     {tie, bits + bits % 2},
                                     {std::nextafter(tie, 1e6F), bits + 1}}) {
      values.insert(values.end(), {x, -x});
      expected.insert(expected.end(), {static_cast<uint16_t>(nearest), static_cast<uint16_t>(nearest | 0x8000)});
    }
  }
  Array input({float32, {std::ssize(values)}});
  std::memcpy(input.bytes.data(), values.data(), input.bytes.size());
  harness::Trial trial(GetParam(), harness::Feed::inputs);
  const Array output = trial.run({{"y", trial.builder.cast(trial.add("x", input), float16)}})[0];
  for (size_t index = 0; index < values.size(); ++index) {
    ASSERT_EQ(std::memcmp(&output.bytes[2 * index], &expected[index], 2), 0) << "at " << values[index];
  }
}

INSTANTIATE_TEST_SUITE_P(, ConversionAccuracy, testing::ValuesIn(harness::engines()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weft::accuracy
