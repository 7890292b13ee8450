#include "tools/difference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <set>

#include "base/format.h"
#include "tools/elements.h"

namespace weft::tools {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Engines may take subnormals as zero, which is no departure even in a tensor that has nothing larger.
constexpr double least_scale = 1e-30;

double distance(const Elements& a, const Elements& b, int64_t position) {
  const double x = a.real(position);
  const double y = b.real(position);
  // Integers that differ may be the same double.
  if (!is_float(b.descriptor().data_type)) return a[position] == b[position] ? 0 : std::max(std::abs(x - y), 1.0);
  if (std::isfinite(x) && std::isfinite(y)) return std::abs(x - y);
  return x == y || (std::isnan(x) && std::isnan(y)) ? 0 : infinity;
}

std::vector<int64_t> index_at(int64_t position, std::vector<int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0;) position /= std::exchange(shape[axis], position % shape[axis]);
  return shape;
}

void note_worst(Difference& difference, const Elements& a, const Elements& b, int64_t position, double relative) {
  difference.relative = relative;
  difference.position = position;
  difference.given_element = a[position];
  difference.expected_element = b[position];
}

// A run of neighbouring elements is out of tolerance if a quarter of them are. One element alone does not count, since
// rounding may move it across the threshold of a Relu while its neighbours are all 0.
constexpr int64_t run_length = 16;
constexpr int64_t least_run_length = 8;
// The values of a run may be small by cancellation, and carry the errors of the larger ones that they came from.
constexpr double local_allowance = 32;

// What rounding leaves where large terms cancel, or in the tail of a sigmoid. It follows the whole tensor's `largest`
// value, but only so far that one huge value cannot excuse everything. Where all should be exactly 0, less is excused.
double least_error(double allowed, double largest, bool should_be_zeros) {
  return allowed * 1e-3 * std::min(largest, should_be_zeros ? 1 : 1e3);
}

// Whether they are whole numbers with digits to spare, as after a floor.
bool are_whole(const Elements& elements) {
  const OperandDescriptor& descriptor = elements.descriptor();
  if (bit_width(descriptor.data_type) < 32) return false;
  for (int64_t position = 0, count = descriptor.element_count(); position < count; ++position) {
    const double number = elements.real(position);
    if (number != std::trunc(number) || std::abs(number) > 0x1p16) return false;
  }
  return true;
}

void compare_locally(const Elements& a, const Elements& b, double allowed, double largest, Difference& difference) {
  const OperandDescriptor& descriptor = difference.expected;
  const int64_t count = descriptor.element_count();
  std::vector<bool> departs(count);
  Difference worst = difference;
  worst.relative = 0;
  const auto compare_run = [&](int64_t first, int64_t stride, int64_t length) {
    std::array<double, run_length> errors{};
    double scale = least_scale;
    for (int64_t step = 0; step < length; ++step) {
      const double expected = b.real(first + step * stride);
      errors[step] = distance(a, b, first + step * stride);
      if (std::isfinite(expected)) scale = std::max(scale, std::abs(expected));
    }
    const double bound =
        std::max(allowed * local_allowance * scale, least_error(allowed, largest, scale == least_scale));
    if (4 * std::ranges::count_if(errors, [&](double error) { return error > bound; }) < length) return;
    for (int64_t step = 0; step < length; ++step) {
      if (errors[step] <= bound) continue;
      departs[first + step * stride] = true;
      const double relative = errors[step] / std::max(scale, errors[step]);
      if (relative > worst.relative) note_worst(worst, a, b, first + step * stride, relative);
    }
  };
  int64_t stride = count;
  for (const int64_t size : descriptor.shape) {
    stride /= size;
    const int64_t length = std::min(size, run_length);
    for (int64_t line = 0; size >= least_run_length && line < count / size; ++line) {
      const int64_t origin = line / stride * stride * size + line % stride;
      for (int64_t start = 0; start < size; start += length)
        compare_run(origin + std::min(start, size - length) * stride, stride, length);
    }
  }
  worst.departures = std::ranges::count(departs, true);
  worst.is_local = true;
  if (worst.departures > 0) difference = worst;
}

// How far apart the levels are, if both tensors are quantised alike, and else 0. A dequantised tensor has lost its
// scale, so that is found again: the least gap between its values, if all the others are multiples of it.
double step_of(const Elements& a, const Elements& b) {
  constexpr double least_levels = 8;  // With fewer, as in a mask, one step is no small error.
  constexpr size_t most_levels = 1 << 16;
  const DataType type = b.descriptor().data_type;
  if (!is_float(type) && bit_width(type) > 16) return 0;
  std::set<double> levels;
  for (int64_t position = 0, count = b.descriptor().element_count(); position < count; ++position) {
    if (!std::isfinite(a.real(position) + b.real(position)) || levels.size() > most_levels) return 0;
    levels.insert({a.real(position), b.real(position)});
  }
  const double span = *levels.rbegin() - *levels.begin();
  double gap = is_float(type) ? span : 1;
  for (auto level = levels.begin(); std::next(level) != levels.end(); ++level)
    gap = std::min(gap, *std::next(level) - *level);
  const double steps = std::round(span / gap);
  const auto is_on_grid = [&](double level) {
    return std::abs(std::remainder((level - *levels.begin()) / span * steps, 1)) < 0.01;
  };
  return steps >= least_levels && steps < most_levels && std::ranges::all_of(levels, is_on_grid) ? span / steps : 0;
}

}  // namespace

Difference compare(const Elements& given, const Elements& expected, Tolerance tolerance) {
  const OperandDescriptor& descriptor = expected.descriptor();
  if (given.descriptor() != descriptor) return {given.descriptor(), descriptor, infinity, infinity};
  Difference difference{descriptor, descriptor};
  const std::span<const std::byte> bytes = given.bytes();
  if (bytes.empty() || std::memcmp(bytes.data(), expected.bytes().data(), bytes.size()) == 0) return difference;

  const int64_t count = descriptor.element_count();
  double scale = is_float(descriptor.data_type) ? least_scale : 1;
  double squares = 0;
  for (int64_t position = 0; position < count; ++position) {
    const double magnitude = std::abs(expected.real(position));
    if (!std::isfinite(magnitude)) continue;
    scale = std::max(scale, magnitude);
    squares += magnitude * magnitude;
  }
  const bool are_reals = is_float(descriptor.data_type) && !(are_whole(given) && are_whole(expected));
  const double allowed = are_reals ? tolerance.floats : tolerance.integers;
  double squared_errors = 0;
  for (int64_t position = 0; position < count; ++position) {
    const double error = distance(given, expected, position);
    squared_errors += error * error;
    if (error / scale > allowed) ++difference.departures;
    if (error / scale > difference.relative) note_worst(difference, given, expected, position, error / scale);
  }
  difference.in_norm = std::sqrt(squared_errors) / std::max(std::sqrt(squares), least_scale);
  difference.departs_in_norm = are_reals && tolerance.holds_in_norm && difference.in_norm > allowed;
  // No run can depart if even the largest error is below the least that counts.
  const double largest_error = difference.relative * scale;
  if (are_reals && !tolerance.holds_in_norm && difference.departures == 0 &&
      largest_error > least_error(allowed, scale, true))
    compare_locally(given, expected, allowed, scale, difference);
  const bool may_be_quantized = tolerance.allows_one_step && are_reals == is_float(descriptor.data_type);
  if (may_be_quantized && difference.departs() && largest_error < 1.5 * step_of(given, expected)) {
    difference.departures = 0;
    difference.departs_in_norm = false;
    difference.is_one_step = true;
  }
  return difference;
}

std::string describe(const Difference& difference, std::string_view given_by, std::string_view expected_by) {
  const OperandDescriptor& type = difference.expected;
  if (difference.given != type)
    return format("is {} on {} and {} on {}", difference.given, given_by, type, expected_by);
  if (difference.relative == 0) return format("{} is the same", type);
  if (difference.is_one_step) return format("{} agrees to one step", type);
  if (!difference.departs()) return format("{} agrees to {:.2g}", type, difference.relative);
  if (difference.departures == 0)
    return format("{} departs by {:.2g} in norm, though no element by more than {:.2g}", type, difference.in_norm,
                  difference.relative);
  return format("{} departs {}by {:.2g} in {} of {} elements; at {} {} gives {} and {} {}", type,
                difference.is_local ? "locally " : "", difference.relative, difference.departures, type.element_count(),
                index_at(difference.position, type.shape), given_by, difference.given_element, expected_by,
                difference.expected_element);
}

}  // namespace weft::tools
