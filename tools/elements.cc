#include "tools/elements.h"

#include <cmath>
#include <utility>

#include "base/error.h"

namespace weft::tools {
namespace {

// The scale and the zero point of one element.
std::pair<double, double> grid_at(const std::optional<Quantization>& quantization, const std::vector<int64_t>& shape,
                                  int64_t index) {
  if (!quantization) return {1, 0};
  const auto& [scales, zero_points, axis] = *quantization;
  for (size_t inner = axis + 1; scales.size() > 1 && inner < shape.size(); ++inner) index /= shape[inner];
  return {scales[index % scales.size()], zero_points[index % zero_points.size()]};
}

}  // namespace

std::optional<Quantization> quantization_of(const Model& model, const std::string& port) {
  const std::map<std::string, Quantization> all = model.quantization();
  return all.contains(port) ? std::optional(all.at(port)) : std::nullopt;
}

Constant recoded(const Constant& array, const std::optional<Quantization>& from, const Encoding& to) {
  const OperandDescriptor& descriptor = array.descriptor();
  if (bit_width(to.type) == 4) fail(ErrorKind::unsupported, "{} cannot be converted to {}", descriptor, to.type);
  const Elements elements(descriptor, array.bytes());
  return Constant::generate({to.type, descriptor.shape}, [&](int64_t index) {
    const auto [old_scale, old_zero] = grid_at(from, descriptor.shape, index);
    const auto [scale, zero] = grid_at(to.quantization, descriptor.shape, index);
    const double stored = (elements.real(index) - old_zero) * old_scale / scale + zero;
    return Scalar::from_real(to.type, is_float(to.type) ? stored : std::nearbyint(stored));
  });
}

}  // namespace weft::tools
