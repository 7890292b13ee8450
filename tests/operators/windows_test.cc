// Convolutions and pools with seeded random options, against loops that follow the specification word for word. All
// backends share the lowerings, so comparing them with one another would not find a fault there.
#include <algorithm>
#include <random>

#include "operators/fixture.h"

namespace weft {
namespace {

constexpr int trials = 40;

class Dice {
 public:
  int64_t between(int64_t least, int64_t most) { return least + static_cast<int64_t>(engine_() % (most - least + 1)); }

 private:
  std::mt19937 engine_{1};
};

// Small integers, so that every sum is exact.
struct Grid {
  explicit Grid(const Sizes& shape) : shape(shape), elements(shape[0] * shape[1] * shape[2] * shape[3]) {}
  Grid(const Sizes& shape, Dice& dice) : Grid(shape) {
    for (double& element : elements) element = static_cast<double>(dice.between(-9, 9));
  }

  double& at(int64_t a, int64_t b, int64_t row, int64_t column) {
    return elements[((a * shape[1] + b) * shape[2] + row) * shape[3] + column];
  }
  Numbers numbers() const { return {elements.begin(), elements.end()}; }

  Sizes shape;
  std::vector<double> elements;
};

// One spatial axis. A window at `position` has its tap over element position * stride + tap * dilation - before.
struct Axis {
  explicit Axis(Dice& dice)
      : taps(dice.between(1, 4)),
        stride(dice.between(1, 4)),
        dilation(dice.between(1, 4)),
        before(dice.between(0, 4)),
        after(dice.between(0, 4)),
        positions(dice.between(1, 4)),
        extra(dice.between(0, stride - 1)) {
    while (length() < 1) ++positions;
  }

  int64_t length() const { return (positions - 1) * stride + (taps - 1) * dilation + 1 + extra - before - after; }

  int64_t taps, stride, dilation, before, after, positions;
  int64_t extra;  // Elements beyond the last window.
};

struct Touch {
  int64_t position, tap, element;
};

// Where the taps of the first `positions` windows fall on real elements.
std::vector<Touch> touches(const Axis& axis, int64_t positions) {
  std::vector<Touch> all;
  for (int64_t position = 0; position < positions; ++position) {
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const int64_t element = position * axis.stride + tap * axis.dilation - axis.before;
      if (element >= 0 && element < axis.length()) all.push_back({position, tap, element});
    }
  }
  return all;
}

template <class Options>
Options sliding(const Axis& rows, const Axis& columns) {
  return {.padding = {rows.before, rows.after, columns.before, columns.after},
          .strides = {rows.stride, columns.stride},
          .dilations = {rows.dilation, columns.dilation}};
}

// One filter serves both: its oihw is the transpose's iohw.
TEST_P(Operators, RandomConvolutionsAndTheirTransposes) {
  Dice dice;
  for (int trial = 0; trial < trials; ++trial) {
    const Axis rows(dice);
    const Axis columns(dice);
    const int64_t groups = dice.between(1, 3);
    const int64_t inputs = dice.between(1, 2);
    const int64_t outputs = dice.between(1, 2);
    Grid filter({groups * outputs, inputs, rows.taps, columns.taps}, dice);
    Grid image({1, groups * inputs, rows.length(), columns.length()}, dice);
    Grid features({1, groups * outputs, rows.positions, columns.positions}, dice);
    Grid convolved(features.shape);
    Grid transposed(image.shape);
    for (const Touch& y : touches(rows, rows.positions)) {
      for (const Touch& x : touches(columns, columns.positions)) {
        for (int64_t output = 0; output < groups * outputs; ++output) {
          for (int64_t input = 0; input < inputs; ++input) {
            const int64_t channel = output / outputs * inputs + input;
            const double weight = filter.at(output, input, y.tap, x.tap);
            convolved.at(0, output, y.position, x.position) += weight * image.at(0, channel, y.element, x.element);
            transposed.at(0, channel, y.element, x.element) += weight * features.at(0, output, y.position, x.position);
          }
        }
      }
    }

    auto forward = sliding<Conv2dOptions>(rows, columns);
    auto backward = sliding<ConvTranspose2dOptions>(rows, columns);
    forward.groups = backward.groups = groups;
    backward.output_padding = {rows.extra, columns.extra};
    const Operand taps = weights(float32, filter.shape, filter.numbers());
    expect(builder.conv2d(given(float32, image.shape, image.numbers()), taps, forward), float32, convolved.shape,
           convolved.numbers());
    expect(builder.conv_transpose2d(given(float32, features.shape, features.numbers()), taps, backward), float32,
           transposed.shape, transposed.numbers());
  }
}

TEST_P(Operators, RandomPools) {
  Dice dice;
  for (int trial = 0; trial < trials; ++trial) {
    const Axis rows(dice);
    const Axis columns(dice);
    const bool rounds_up = trial % 2 == 1;
    const auto positions = [&](const Axis& axis) { return axis.positions + (rounds_up && axis.extra > 0 ? 1 : 0); };
    Grid image({1, 1, rows.length(), columns.length()}, dice);
    Grid largest({1, 1, positions(rows), positions(columns)});
    Grid counts = largest;
    Grid means = largest;
    std::ranges::fill(largest.elements, -infinity);
    for (const Touch& y : touches(rows, positions(rows))) {
      for (const Touch& x : touches(columns, positions(columns))) {
        const auto of = [&](Grid& grid) -> double& { return grid.at(0, 0, y.position, x.position); };
        const double element = image.at(0, 0, y.element, x.element);
        of(largest) = std::max(of(largest), element);
        of(means) += element;
        of(counts) += 1;
      }
    }
    for (size_t index = 0; index < means.elements.size(); ++index) {
      means.elements[index] /= std::max(counts.elements[index], 1.0);
    }

    auto options = sliding<Pool2dOptions>(rows, columns);
    options.window_dimensions = {rows.taps, columns.taps};
    options.output_shape_rounding = rounds_up ? RoundingType::ceil : RoundingType::floor;
    const Operand x = given(float32, image.shape, image.numbers());
    expect(builder.max_pool2d(x, options), float32, largest.shape, largest.numbers());
    expect_near(builder.average_pool2d(x, options), float32, means.shape, means.numbers());
  }
}

}  // namespace
}  // namespace weft
