// What gemms, convolutions and pooling share: their tensors, the edges of a padded image, and the epilogue.
#pragma once

#include <vector>

#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/step.h"
#include "base/budget.h"

namespace weft::cpu {

// The places of such a step, with the epilogue's operands after the result. All are seen from the contraction's loops,
// of which the result has only the leading ones; an absent one is a default Place. For each padded axis of the lhs, a
// coordinate gives each term's position along that axis.
enum ContractionTensor : uint8_t {
  result_tensor,
  lhs_tensor = 1 + Epilogue::max_operands,
  rhs_tensor,
  first_coordinate
};
inline constexpr int max_padded_axes = max_nest_tensors - first_coordinate;

struct Contraction {
  std::vector<Place> places = std::vector<Place>(first_coordinate);
  ir::Shape extents{};  // A term counts only if each coordinate is from 0 to below its extent.
  Epilogue epilogue{};

  // Each loop is in one of these, which in a gemm are the batch, M, N and K.
  Order outer{};
  Order rows{};    // The rhs and the head's scale and bias do not vary along these.
  int column = 0;  // The result and the head's operands are contiguous along this.
  Order reduced{};
};

class ContractionTask : public Task {
 public:
  std::string describe() const override;

 protected:
  // `places` stand for those of `contraction`, of which they may be a part.
  ContractionTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction);

  template <class T = float>
  T* address(const Frame& frame, ContractionTensor tensor, const Offsets& offsets) const {
    const Origin& origin = origins_[tensor];
    std::byte* first = frame.address(origin);
    return first != nullptr ? reinterpret_cast<T*>(first + offsets[tensor] * origin.element_size) : nullptr;
  }

  // Applies the epilogue's tail, if there is one, to float32 sums that lie in the result.
  void apply_tail(const Frame& frame, const Offsets& corner, const Loop& rows, const Loop& columns,
                  std::byte* scratch) const;

  bool is_padded() const { return !edges_.empty(); }
  // Whether the term at `pixel` + `tap` lies inside the image.
  bool is_inside(const Offsets& pixel, const Offsets& tap) const {
    bool inside = true;
    for (size_t axis = 0; axis < edges_.size(); ++axis) {
      const int64_t at = edges_[axis].start + pixel[first_coordinate + axis] + tap[first_coordinate + axis];
      inside &= static_cast<uint64_t>(at) < edges_[axis].extent;
    }
    return inside;
  }

  struct Edge {
    int64_t start;
    uint64_t extent;
  };
  const std::vector<Edge>& edges() const { return edges_; }

  BoundEpilogue epilogue_;

 private:
  std::array<Origin, first_coordinate> origins_;
  std::vector<Edge> edges_;
};

// The offsets of every iteration.
BudgetedVector<Offsets> list_offsets(const Nest& nest);

}  // namespace weft::cpu
