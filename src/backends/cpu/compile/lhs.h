// Reading a contraction from its indexing maps: its lhs, which may have windows that slide over padding, and the roles
// of its loops. The source of a pooling is such an lhs too.
#pragma once

#include <optional>

#include "backends/cpu/compile/placement.h"
#include "backends/cpu/steps/windows.h"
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

  // Puts it in `contraction`, contiguous along the last of the `inner` loops. If it has to be copied, they all
  // go innermost. Padding that equals `implicit_padding` is skipped by the kernel instead of being written.
  void give(Contraction& contraction, const Order& inner, std::optional<Scalar> implicit_padding) const;

  // Puts it in `contraction`, if it has two modest windows, the second along long rows. Those must be
  // contiguous, unless it `may_copy`.
  std::optional<PlanarShape> give_planes(Contraction& contraction, Scalar padding, bool may_copy) const;

 private:
  Order axes_of(const Order& loops) const;
  std::optional<Order> skippable_axes(std::optional<Scalar> implicit_padding) const;
  Place seen_from_loops(const Place& source) const;

  Placement& places_;
  ir::Value value_;
  const ir::IndexMap& map_;
  const ir::Shape& loops_;
  std::vector<ir::Window> windows_;
};

// Whether `size` is static, and below `limit`.
inline bool is_below(ir::Dim size, int64_t limit) { return size.is_static() && size.example() < limit; }

// A contraction's loops, sorted by what a kernel does with them. In a convolution:
//
//   result[n, group, column, y, x] = sum over depth, tap_y, tap_x
struct ContractLoops {
  ContractLoops(const ir::Contract& contract, const Lhs& lhs);

  // The innermost of `columns`.
  int column() const { return columns.empty() ? static_cast<int>(sizes.size()) - 1 : columns.back(); }
  ir::Dim size_of(const Order& loops) const { return ir::size_of(sizes, loops); }
  ir::Dim innermost_depth() const { return depth.empty() ? 1 : sizes[depth.back()]; }

  ir::Shape sizes;  // With one more, of size 1, which stands in for the columns if there are none.
  // The loops that are longer than 1.
  Order columns;                    // Of the result and the weights.
  Order groups;                     // Of the result and both operands.
  Order taps;                       // Reduced, in a window.
  Order depth;                      // Reduced otherwise.
  bool has_lane_per_group = false;  // Each group gives one channel, from a few.
  bool is_depthwise = false;        // From one.
  bool writes_padding = false;      // With few channels, that lets a whole row of the filter be one tap.
};

// Sorts the result's loops, in `order`, into the outer ones and the rows of `contraction`, whose column is already
// chosen.
void assign_rows(Contraction& contraction, const ir::Contract& contract, const Order& order);

Order without(Order loops, const Order& unwanted);

}  // namespace weft::cpu
