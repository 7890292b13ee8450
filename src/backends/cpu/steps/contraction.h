// What matrix products and sliding windows share: their tensors, the edges of a padded image, and the finish.
#pragma once

#include <limits>

#include "backends/cpu/steps/step.h"
#include "base/budget.h"

namespace weft::cpu {

// The tensors of such a step, in order. All are seen from the same loops, of which the result has only the leading
// ones; an absent one is a default Place. The coordinates, one for each padded axis of the image, are positions.
enum SumTensor : uint8_t { result_tensor, lhs_tensor, rhs_tensor, sum_scale, sum_shift, sum_addend, first_coordinate };
inline constexpr int max_padded_axes = max_nest_tensors - first_coordinate;

struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool operator==(const Clamp&) const = default;
};

struct Contraction {
  std::vector<Place> places = std::vector<Place>(first_coordinate);
  ir::Shape extents{};  // A term counts only if each coordinate is from 0 to below its extent.
  Clamp clamp{};
  // Each loop is in one of these. Every tensor that varies along `column` has the stride 1 there, bar the weights.
  Order outer{};
  Order rows{};  // The weights, scale and shift do not vary along these.
  int column = 0;
  Order reduced{};
};

class ContractionTask : public Task {
 protected:
  // `places` stand for those of `sums`, of which they may be a part.
  ContractionTask(const Binder& binder, std::span<const Place> places, const Contraction& sums);

  template <class T = float>
  T* address(const Frame& frame, SumTensor tensor, const Offsets& offsets) const {
    T* first = frame.address<T>(origins_[tensor]);
    return first != nullptr ? first + offsets[tensor] : nullptr;
  }
  EpilogueHead finish_at(const Frame& frame, const Offsets& offsets, int64_t residual_stride) const;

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

 private:
  std::array<Origin, first_coordinate> origins_;
  std::vector<Edge> edges_;
  Clamp clamp_;
};

// The offsets of every iteration.
BudgetedVector<Offsets> list_offsets(const Nest& nest);

}  // namespace weft::cpu
