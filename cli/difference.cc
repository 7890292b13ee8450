#include "difference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/format.h"
#include "npy.h"

namespace weft::cli {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Engines may take subnormals as zero, which is no departure even in a tensor that has nothing larger.
constexpr double least_scale = 1e-30;

double distance(Scalar a, Scalar b) {
  if (a == b) return 0;
  // Integers that differ may be the same double.
  if (!is_float(a.type())) return std::max(std::abs(a.real() - b.real()), 1.0);
  if (std::isfinite(a.real()) && std::isfinite(b.real())) return std::abs(a.real() - b.real());
  return std::isnan(a.real()) && std::isnan(b.real()) ? 0 : infinity;
}

std::vector<int64_t> index_at(int64_t position, std::vector<int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0;) position /= std::exchange(shape[axis], position % shape[axis]);
  return shape;
}

void note_worst(Difference& difference, std::span<const std::byte> a, std::span<const std::byte> b, int64_t position,
                double relative) {
  difference.relative = relative;
  difference.position = position;
  difference.given_element = element_of(difference.expected, a, position);
  difference.expected_element = element_of(difference.expected, b, position);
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
bool are_whole(const OperandDescriptor& descriptor, std::span<const std::byte> elements) {
  if (bit_width(descriptor.data_type) < 32) return false;
  for (int64_t position = 0; position < descriptor.element_count(); ++position) {
    const double number = element_of(descriptor, elements, position).real();
    if (number != std::trunc(number) || std::abs(number) > 0x1p16) return false;
  }
  return true;
}

void compare_locally(std::span<const std::byte> a, std::span<const std::byte> b, double allowed, double largest,
                     Difference& difference) {
  const OperandDescriptor& descriptor = difference.expected;
  const int64_t count = descriptor.element_count();
  std::vector<bool> departs(count);
  Difference worst = difference;
  worst.relative = 0;
  const auto compare_run = [&](int64_t first, int64_t stride, int64_t length) {
    std::array<double, run_length> errors{};
    double scale = least_scale;
    for (int64_t step = 0; step < length; ++step) {
      const Scalar expected = element_of(descriptor, b, first + step * stride);
      errors[step] = distance(element_of(descriptor, a, first + step * stride), expected);
      if (std::isfinite(expected.real())) scale = std::max(scale, std::abs(expected.real()));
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

}  // namespace

Difference compare(const Tensor& given, const Tensor& expected, Tolerance tolerance) {
  const OperandDescriptor& descriptor = expected.descriptor();
  if (given.descriptor() != descriptor) return {given.descriptor(), descriptor, infinity};
  Difference difference{descriptor, descriptor};
  const std::span<const std::byte> a = given.bytes();
  const std::span<const std::byte> b = expected.bytes();
  if (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0) return difference;

  const int64_t count = descriptor.element_count();
  double scale = is_float(descriptor.data_type) ? least_scale : 1;
  for (int64_t position = 0; position < count; ++position) {
    const double magnitude = std::abs(element_of(descriptor, b, position).real());
    if (std::isfinite(magnitude)) scale = std::max(scale, magnitude);
  }
  const bool are_reals = is_float(descriptor.data_type) && !(are_whole(descriptor, a) && are_whole(descriptor, b));
  const double allowed = are_reals ? tolerance.floats : tolerance.integers;
  for (int64_t position = 0; position < count; ++position) {
    const double relative = distance(element_of(descriptor, a, position), element_of(descriptor, b, position)) / scale;
    if (relative > allowed) ++difference.departures;
    if (relative > difference.relative) note_worst(difference, a, b, position, relative);
  }
  // No run can depart if even the largest error is below the least that counts.
  if (are_reals && difference.departures == 0 && difference.relative * scale > least_error(allowed, scale, true))
    compare_locally(a, b, allowed, scale, difference);
  return difference;
}

std::string describe(const Difference& difference, std::string_view given_by, std::string_view expected_by) {
  const OperandDescriptor& type = difference.expected;
  if (difference.given != type)
    return format("is {} on {} and {} on {}", difference.given, given_by, type, expected_by);
  if (difference.relative == 0) return format("{} is the same", type);
  if (!difference.departs()) return format("{} agrees to {:.2g}", type, difference.relative);
  return format("{} departs {}by {:.2g} in {} of {} elements; at {} {} gives {} and {} {}", type,
                difference.is_local ? "locally " : "", difference.relative, difference.departures, type.element_count(),
                index_at(difference.position, type.shape), given_by, difference.given_element, expected_by,
                difference.expected_element);
}

}  // namespace weft::cli
