#include "differential/maker.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::differential {
namespace {

Scalar extreme(DataType type, Random& random) {
  if (random.one_in(8)) return random.of({Scalar::lowest(type), Scalar::highest(type), Scalar::from_real(type, NAN)});
  if (random.one_in(3)) return Scalar::from_real(type, static_cast<double>(random.between(-20, 20)) / 2);
  const int64_t digits = random.between(-(1 << 24), 1 << 24);
  if (!is_float(type)) return Scalar::from_integer(type, digits * (int64_t{1} << random.below(39)) >> random.below(24));
  return Scalar::from_real(type,
                           std::ldexp(digits, random.one_in(4) ? random.below(280) - 174 : -random.below(12) - 18));
}

}  // namespace

std::vector<int> Random::permutation(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (int count = rank; count > 1; --count) std::swap(order[count - 1], order[below(count)]);
  return order;
}

void fill(DataType type, std::span<std::byte> elements, Data data, Random& random) {
  for (size_t index = 0; index < elements.size() / element_size(type); ++index) {
    const double scale = data == Data::reals && is_float(type) ? 1000 : 1;
    const auto number =
        static_cast<double>(random.between(static_cast<int64_t>(-3 * scale), static_cast<int64_t>(3 * scale)));
    (data == Data::extremes ? extreme(type, random) : Scalar::from_real(type, number / scale))
        .store(elements.data(), index);
  }
}

ir::Dim Maker::size(int64_t low, int64_t high) {
  const int64_t example = between(std::max<int64_t>(low, 1), high);
  if (!one_in(4) || !has_dynamic_shape) return example;
  parameters_.push_back({example, low, high});
  return tape_.parameter(example);
}

int64_t Maker::width(int64_t most) {
  return std::clamp(one_in(3) ? between(1, most) : of({1, 4, 8, 16, 32, 48, 64, 128}) + of({-1, 0, 0, 1}), int64_t{1},
                    most);
}

ir::Shape Maker::shape(int rank, int64_t elements) {
  ir::Shape sizes(rank);
  int left = rank;
  for (const int axis : permutation(rank)) {
    const auto fair = static_cast<int64_t>(std::pow(elements, 1.0 / left--));
    sizes[axis] = one_in(6) ? 1 : size(0, std::max<int64_t>(left == 0 ? fair : std::min(2 * fair, elements), 1));
    elements = std::max<int64_t>(elements / sizes[axis].example(), 1);
  }
  return sizes;
}

ir::Value Maker::tensor(DataType type, const ir::Shape& shape) {
  const auto rank = static_cast<int>(shape.size());
  if (rank > 1 && one_in(5)) {
    const std::vector<int> order = permutation(rank);
    ir::Shape stored(rank);
    for (int axis = 0; axis < rank; ++axis) stored[order[axis]] = shape[axis];
    return transpose(tensor(type, stored), order);
  }
  if (rank > 0 && one_in(8)) {
    const int axis = below(rank);
    ir::Shape larger = shape;
    larger[axis] = shape[axis] + 2;
    return slice(tensor(type, larger), axis, 1, shape[axis]);
  }
  if (bit_width(type) == 4) return cast(tensor(int8, shape), type);
  return !is_static(shape) || one_in(2) ? input(type, shape) : constant(type, shape);
}

ir::Value Maker::constant(DataType type, const ir::Shape& shape) {
  OperandDescriptor descriptor{type};
  for (const ir::Dim size : shape) descriptor.shape.push_back(size.example());
  Memory memory(descriptor.byte_length());
  fill(type, memory.bytes(), data_, *this);
  return literal(graph, Constant(descriptor, std::move(memory)));
}

std::vector<int64_t> Maker::parameters(Random* others) const {
  std::vector<int64_t> values;
  values.reserve(parameters_.size());
  for (const auto& [example, low, high] : parameters_) {
    values.push_back(others == nullptr ? example : (others->one_in(6) ? low : others->between(low, high)));
  }
  return values;
}

}  // namespace weft::differential
