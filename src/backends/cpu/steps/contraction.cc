#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

ContractionTask::ContractionTask(const Binder& binder, std::span<const Place> places, const Contraction& sums)
    : clamp_(sums.clamp) {
  for (int tensor = 0; tensor < first_coordinate; ++tensor) origins_[tensor] = binder.origin(places[tensor]);
  for (size_t axis = 0; axis < sums.extents.size(); ++axis) {
    edges_.push_back(
        {binder.size(places[first_coordinate + axis].offset), static_cast<uint64_t>(binder.size(sums.extents[axis]))});
  }
}

EpilogueHead ContractionTask::finish_at(const Frame& frame, const Offsets& offsets, int64_t residual_stride) const {
  return {address(frame, sum_scale, offsets),
          address(frame, sum_shift, offsets),
          address(frame, sum_addend, offsets),
          residual_stride,
          clamp_.low,
          clamp_.high,
          clamp_ != Clamp{}};
}

BudgetedVector<Offsets> list_offsets(const Nest& nest) {
  BudgetedVector<Offsets> all(iterations(nest));
  for (size_t iteration = 0; iteration < all.size(); ++iteration) all[iteration] = offsets_at(nest, iteration);
  return all;
}

}  // namespace weft::cpu
