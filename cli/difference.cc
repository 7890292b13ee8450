#include "difference.h"

#include <algorithm>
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
  const double allowed = is_float(descriptor.data_type) ? tolerance.floats : tolerance.integers;
  for (int64_t position = 0; position < count; ++position) {
    const Scalar x = element_of(descriptor, a, position);
    const Scalar y = element_of(descriptor, b, position);
    const double relative = distance(x, y) / scale;
    if (relative > allowed) ++difference.departures;
    if (relative <= difference.relative) continue;
    difference.relative = relative;
    difference.position = position;
    difference.given_element = x;
    difference.expected_element = y;
  }
  return difference;
}

std::string describe(const Difference& difference, std::string_view given_by, std::string_view expected_by) {
  const OperandDescriptor& type = difference.expected;
  if (difference.given != type)
    return format("is {} on {} and {} on {}", difference.given, given_by, type, expected_by);
  if (difference.relative == 0) return format("{} is the same", type);
  if (!difference.departs()) return format("{} agrees to {:.2g}", type, difference.relative);
  return format("{} departs by {:.2g} in {} of {} elements; at {} {} gives {} and {} {}", type, difference.relative,
                difference.departures, type.element_count(), index_at(difference.position, type.shape), given_by,
                difference.given_element, expected_by, difference.expected_element);
}

}  // namespace weft::cli
