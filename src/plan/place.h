// Where a tensor's elements lie: a storage, an offset and a stride for each axis, all of which may be dynamic.
//
// A view or a reshape gives another Place in the same storage, so most movement costs nothing. A layout such as
// channels-last is no more than an order of the strides.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "ir/index_map.h"

namespace weft::plan {

// Axes, from the outermost in memory to the innermost.
using Order = std::vector<int>;

struct Axis {
  ir::Dim size = 1;
  ir::Dim stride = 0;  // In elements. A static 0 if the size is a static 1.
  // The stride's magnitude if every dynamic size were some typical number. Layouts are chosen from this and not from
  // the example, so that they do not depend on which sizes were seen first.
  double pitch = 0;

  bool is_single() const { return same(size, 1); }
  bool is_contiguous() const { return is_single() || same(stride, 1); }
};

struct Place {
  // Stands for no memory: each element is its own offset, as an int64.
  static constexpr int positions = -1;

  int storage = positions;
  DataType type = int64;
  ir::Dim offset = 0;
  std::vector<Axis> axes{};

  int rank() const { return static_cast<int>(axes.size()); }
  ir::Shape shape() const;
  bool is_static() const;
};

Order row_major(int rank);
// `order` with `axes` moved to its end.
Order with_innermost(Order order, const std::vector<int>& axes);
// The order of the strides. An axis without one goes just inside the axis before it, so that the two can be merged.
Order order_of(const Place& place);
// How many distinct elements there would be at typical sizes.
double typical_count(const Place& place);

Place dense(int storage, const ir::TensorType& type, const Order& order);
// Whether the last `count` axes of `order` are laid out in that order without gaps.
bool is_dense(const Place& place, const Order& order, int count);
inline bool is_dense(const Place& place, const Order& order) { return is_dense(place, order, place.rank()); }

// Each element's position along `axis`.
Place positions_along(const ir::Shape& shape, int axis);
// The elements at map(i), for each i in `shape`.
Place view_of(const Place& source, const ir::IndexMap& map, const ir::Shape& shape);
Place slice_of(Place source, int axis, ir::Dim start, ir::Dim count);
// Nothing if strides cannot express it.
std::optional<Place> reshape_of(const Place& source, const ir::Shape& shape);

}  // namespace weft::plan
