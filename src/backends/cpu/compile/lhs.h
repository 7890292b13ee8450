// The left operand of a contraction or the source of a reduction, which may have windows that slide over padding.
#pragma once

#include <optional>

#include "backends/cpu/compile/placement.h"
#include "backends/cpu/steps/planar.h"
#include "ir/loop_roles.h"
#include "ir/primitives.h"

namespace weft::cpu {

class Lhs {
 public:
  Lhs(Placement& places, ir::Value value, const ir::IndexMap& map, const ir::Loops& loops)
      : places_(places), value_(value), map_(map), loops_(loops.sizes), windows_(find_windows(map, loops)) {}

  const std::vector<ir::Window>& windows() const { return windows_; }
  bool is_tap(int loop) const;
  // Whether some axis is nothing but this loop.
  bool has_axis(int loop) const { return !axes_of({loop}).empty(); }
  // Whether it has padding that has not been written.
  bool is_padded() const { return !places_.has_place(value_); }
  std::optional<Scalar> padding() const { return is_padded() ? value_.as<ir::View>()->padding : std::nullopt; }
  // Without that padding.
  Place source() const { return places_.of(is_padded() ? value_.operand(0) : value_); }

  // Puts the image in `contraction`, contiguous along the last of the `inner` loops. If it has to be copied, they all
  // go innermost. Padding that equals `harmless` is skipped by the kernel instead of being written.
  void give(Contraction& contraction, const Order& inner, std::optional<Scalar> harmless) const;

  // Puts the image in `contraction`, if it has two modest windows, the second along long rows. Those must be
  // contiguous, unless it `may_copy`.
  std::optional<PlanarShape> give_planes(Contraction& contraction, Scalar padding, bool may_copy) const;

 private:
  Order axes_of(const Order& loops) const;
  std::optional<Order> skippable_axes(std::optional<Scalar> harmless) const;
  Place seen_from_loops(const Place& source) const;

  Placement& places_;
  ir::Value value_;
  const ir::IndexMap& map_;
  const ir::Shape& loops_;
  std::vector<ir::Window> windows_;
};

// Whether it is at all sizes.
inline bool is_below(ir::Dim size, int64_t limit) { return size.is_static() && size.example() < limit; }

}  // namespace weft::cpu
