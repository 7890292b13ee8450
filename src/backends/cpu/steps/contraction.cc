#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

ContractionTask::ContractionTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction)
    : epilogue_(binder, places, contraction.epilogue) {
  for (const int tensor : {result_tensor, lhs_tensor, rhs_tensor}) origins_[tensor] = binder.origin(places[tensor]);
  for (size_t axis = 0; axis < contraction.extents.size(); ++axis) {
    edges_.push_back({binder.size(places[first_coordinate + axis].offset),
                      static_cast<uint64_t>(binder.size(contraction.extents[axis]))});
  }
}

std::string ContractionTask::describe() const {
  const std::string epilogue = to_string(epilogue_.plan());
  return epilogue.empty() ? "" : "epilogue {" + epilogue + "}";
}

void ContractionTask::apply_tail(const Frame& frame, const Offsets& corner, const Loop& rows, const Loop& columns,
                                 std::byte* scratch) const {
  if (!epilogue_.plan().tail) return;
  BoundEpilogue::Pass(epilogue_, frame, corner, rows, columns, scratch)
      .apply(address(frame, result_tensor, corner), rows.strides[result_tensor], 0, 0, rows.size, columns.size);
}

BudgetedVector<Offsets> list_offsets(const Nest& nest) {
  BudgetedVector<Offsets> all(iterations(nest));
  for (size_t iteration = 0; iteration < all.size(); ++iteration) all[iteration] = offsets_at(nest, iteration);
  return all;
}

}  // namespace weft::cpu
