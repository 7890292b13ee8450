#include "quantize/rounding.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "base/error.h"
#include "export/folding.h"
#include "ir/build.h"
#include "ir/tape.h"
#include "ops/conversion.h"

namespace weft::quantize {
namespace {

using ir::Value;

struct Grid {
  float scale;
  float zero;
  float lowest;
  float highest;

  // Adding 1.5 * 2^23 rounds to even, without a call.
  float code(float x) const { return (std::clamp((x / scale) + zero, lowest, highest) + 0x1.8p23F) - 0x1.8p23F; }

  double squared_error(std::span<const float> group) const {
    double total = 0;
    for (const float x : group) {
      const double difference = x - ((code(x) - zero) * scale);
      total += difference * difference;
    }
    return total;
  }
};

// Tries ranges near the group's own. With 16 levels it pays to clip. With 256 it does not, but some of the slightly
// wider grids happen to lie closer to the few weights of a block.
std::pair<Grid, double> best_grid(std::span<const float> group, const Coding& coding, float least_scale) {
  const float highest = coding.type == int4 ? 7 : 127;
  const float lowest = coding.is_symmetric ? -highest : -highest - 1;
  const auto [least, most] = std::ranges::minmax(group);
  const double high = coding.is_symmetric ? std::max(most, -least) : std::max(most, 0.0F);
  const double low = coding.is_symmetric ? -high : std::min(least, 0.0F);
  const double stretch = coding.type == int4 ? -0.012 : 0.003;
  std::pair<Grid, double> best;
  for (int trial = 0; trial < 16; ++trial) {
    const auto step = static_cast<float>((high - low) * (1 + ((trial - 2) * stretch)) / (highest - lowest));
    const float scale = std::max(step, least_scale);
    const auto zero = static_cast<float>(std::round((lowest + highest - ((low + high) / scale)) / 2));
    const Grid grid{scale, std::clamp(zero, lowest, highest), lowest, highest};
    const double error = grid.squared_error(group);
    if (trial == 0 || error < best.second) best = {grid, error};
  }
  return best;
}

// Rounding adds 1 at most.
float least_scale_for_pairs(std::span<const float> group) {
  float largest = 0;
  for (size_t at = 0; at + 1 < group.size(); at += 2) largest = std::max(largest, std::abs(group[at] + group[at + 1]));
  return largest / 127;
}

template <class T>
Value literal_of(ir::Graph& graph, DataType type, const ir::Shape& shape, const std::vector<T>& elements) {
  return literal(graph, Constant::copy_of({type, ir::Sizes()(shape)}, std::as_bytes(std::span(elements))));
}

}  // namespace

Grouping whole_tensor(Value weights) {
  return {.run = product(weights.shape()).force(), .shape = ir::Shape(weights.rank(), 1)};
}

Grouping by_channel(Value weights, int axis) {
  const std::span sizes(weights.shape());
  ir::Shape shape(weights.rank(), 1);
  shape[axis] = sizes[axis];
  return {product(sizes.first(axis)).force(), sizes[axis].force(), product(sizes.subspan(axis + 1)).force(), 1, shape};
}

Grouping by_block(Value matrix, int axis, int64_t block_size) {
  const int64_t length = matrix.size(axis).force();
  const int64_t across = matrix.size(1 - axis).force();
  int64_t block = std::min(block_size, length);
  while (length % block != 0) ++block;
  ir::Shape shape = matrix.shape();
  shape[axis] = length / block;
  return axis == 0 ? Grouping{1, length / block, block, across, shape}
                   : Grouping{1, across * (length / block), block, 1, shape};
}

Value Rounded::dequantized() const { return ir::apply(ops::DequantizeLinear{}, {codes, scale, zero_point}); }

Rounded round_weights(Value weights, const Grouping& grouping, const Coding& coding) {
  const std::vector<float> all = floats_of(weights);
  double norm = 0;
  float largest = 0;
  for (const float x : all) {
    norm += double{x} * x;
    largest = std::max(largest, std::abs(x));
  }
  if (!std::isfinite(norm)) fail(ErrorKind::invalid_argument, "its weights have NaN or an infinity");
  // Integer hardware cannot rescale by a factor that is far smaller than the other channels'.
  const float finest = largest > 1e-20F ? largest * 0x1p-22F : 0x1p-16F;

  const auto& [outer, rows, run, columns, shape] = grouping;
  std::vector<int8_t> codes(all.size());
  std::vector<int8_t> zeros;
  std::vector<float> scales;
  std::vector<float> group(outer * run);
  double error = 0;
  for (int64_t number = 0; number < rows * columns; ++number) {
    if (number % 1024 == 0) Interruptible::poll();
    const auto for_each = [&, &g = grouping](const auto& visit) {
      for (int64_t part = 0; part < g.outer; ++part) {
        const int64_t first = (((part * g.rows) + (number / g.columns)) * g.run * g.columns) + (number % g.columns);
        for (int64_t index = 0; index < g.run; ++index) visit((part * g.run) + index, first + (index * g.columns));
      }
    };
    for_each([&](int64_t member, int64_t place) { group[member] = all[place]; });
    const float least = std::max({finest, coding.least_scales.empty() ? 0 : coding.least_scales[number],
                                  coding.limits_pairs ? least_scale_for_pairs(group) : 0});
    const std::pair<Grid, double> best = best_grid(group, coding, least);
    for_each(
        [&](int64_t member, int64_t place) { codes[place] = static_cast<int8_t>(best.first.code(group[member])); });
    scales.push_back(best.first.scale);
    zeros.push_back(static_cast<int8_t>(best.first.zero));
    error += best.second;
  }
  ir::Graph& graph = weights.graph();
  return {cast(literal_of(graph, int8, weights.shape(), codes), coding.type), literal_of(graph, float32, shape, scales),
          cast(literal_of(graph, int8, shape, zeros), coding.type), scales, relative_error(error, norm)};
}

std::vector<float> floats_of(Value constant) {
  const Constant data = exporter::fold(constant);
  std::vector<float> all(data.descriptor().element_count());
  std::ranges::copy(data.bytes(), std::as_writable_bytes(std::span(all)).begin());
  return all;
}

double relative_error(double squared_difference, double squared_original) {
  return squared_difference == 0 ? 0 : std::sqrt(squared_difference / squared_original);
}

}  // namespace weft::quantize
