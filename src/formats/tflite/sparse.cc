// Sparse weights, which are made dense as they are read.
#include <algorithm>
#include <numeric>

#include "base/budget.h"
#include "base/error.h"
#include "formats/tflite/network.h"

namespace weft::tflite {
namespace {

void require_sparsity(bool condition) {
  if (!condition)
    fail(ErrorKind::invalid_file, "its description as a sparse tensor does not fit its shape or its data");
}

std::vector<int64_t> indices_of(wire::Indices kind, const void* table) {
  require_sparsity(table != nullptr && kind != wire::Indices::NONE && kind <= wire::Indices::MAX);
  if (kind == wire::Indices::Ints) return elements_of<int64_t>(static_cast<const wire::Ints*>(table)->values());
  if (kind == wire::Indices::Shorts) return elements_of<int64_t>(static_cast<const wire::Shorts*>(table)->values());
  return elements_of<int64_t>(static_cast<const wire::Bytes*>(table)->values());
}

struct LevelAxis {
  int64_t size = 0;
  int64_t stride = 0;  // In the dense tensor.
};

// The tensor's own axes, which count blocks, and then those inside a block.
std::vector<LevelAxis> level_axes(const std::vector<int64_t>& shape, const wire::Sparsity& sparsity,
                                  const std::vector<size_t>& order) {
  std::vector<LevelAxis> axes(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) axes[axis] = {shape[axis], stride};
  for (const size_t axis : elements_of<size_t>(sparsity.blocked_axes())) {
    const size_t level = std::ranges::find(order, axes.size()) - order.begin();
    require_sparsity(axis < shape.size() && level < order.size());
    const LevelAxis inside{sparsity.levels()->Get(level)->size(), axes[axis].stride};
    require_sparsity(inside.size > 0 && axes[axis].size % inside.size == 0);
    axes[axis] = {axes[axis].size / inside.size, inside.stride * inside.size};
    axes.push_back(inside);
  }
  std::vector<size_t> all(axes.size());
  std::iota(all.begin(), all.end(), 0);
  require_sparsity(std::ranges::is_permutation(order, all));
  return axes;
}

}  // namespace

Constant densified(const OperandDescriptor& descriptor, const wire::Sparsity& sparsity,
                   std::span<const std::byte> stored) {
  const std::vector<size_t> order = elements_of<size_t>(sparsity.order());
  require_sparsity(sparsity.levels() != nullptr && sparsity.levels()->size() == order.size() &&
                   order.size() <= 2 * descriptor.shape.size() && bit_width(descriptor.data_type) >= 8 &&
                   descriptor.element_count() > 0);
  check_limit(&Limits::folded_bytes, descriptor.byte_length());
  const std::vector<LevelAxis> axes = level_axes(descriptor.shape, sparsity, order);

  // Level by level: where each entry so far starts in the dense tensor.
  BudgetedVector<int64_t> offsets{0};
  for (size_t number = 0; number < order.size(); ++number) {
    const wire::Level& level = *sparsity.levels()->Get(number);
    const auto [size, stride] = axes[order[number]];
    BudgetedVector<int64_t> inner;
    if (level.is_compressed()) {
      const std::vector<int64_t> starts = indices_of(level.starts_type(), level.starts());
      const std::vector<int64_t> positions = indices_of(level.positions_type(), level.positions());
      require_sparsity(starts.size() == offsets.size() + 1 && starts.front() == 0 && std::ranges::is_sorted(starts) &&
                       starts.back() <= std::ssize(positions));
      for (size_t entry = 0; entry < offsets.size(); ++entry) {
        for (int64_t at = starts[entry]; at < starts[entry + 1]; ++at) {
          require_sparsity(positions[at] >= 0 && positions[at] < size);
          inner.push_back(offsets[entry] + positions[at] * stride);
        }
      }
    } else {
      // Each entry has an element or a start of its own further on, and a FlatBuffer's lists are no longer than this.
      size_t most = stored.size();
      for (const wire::Level* later : *sparsity.levels())
        most = std::max(most, later->is_compressed() ? indices_of(later->starts_type(), later->starts()).size() : 0);
      require_sparsity(offsets.size() <= most / size);
      for (const int64_t offset : offsets) {
        for (int64_t position = 0; position < size; ++position) inner.push_back(offset + position * stride);
      }
    }
    offsets = std::move(inner);
  }
  const size_t width = element_size(descriptor.data_type);
  require_sparsity(offsets.size() * width <= stored.size());
  Memory dense(descriptor.byte_length());
  for (size_t entry = 0; entry < offsets.size(); ++entry)
    std::copy_n(&stored[entry * width], width, dense.data() + offsets[entry] * width);
  return {descriptor, std::move(dense)};
}

}  // namespace weft::tflite
