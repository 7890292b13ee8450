#include "plan/place.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace weft::plan {
namespace {

double typical(ir::Dim size) { return size.is_static() ? static_cast<double>(size.example()) : 100; }

// The axis of `size` that continues where `inner` ends.
Axis after(const Axis& inner, ir::Dim size) {
  return {size, inner.stride * inner.size, inner.pitch * typical(inner.size)};
}

// The longest stretches of axes that one stride describes, the innermost first.
std::vector<Axis> runs_of(const Place& place) {
  std::vector<Axis> runs;
  for (const Axis& axis : std::views::reverse(place.axes)) {
    if (axis.is_single()) continue;
    if (!runs.empty() && same(axis.stride, runs.back().stride * runs.back().size)) {
      runs.back().size = runs.back().size * axis.size;
    } else {
      runs.push_back(axis);
    }
  }
  return runs;
}

}  // namespace

ir::Shape Place::shape() const {
  ir::Shape sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

bool Place::is_static() const {
  return offset.is_static() &&
         std::ranges::all_of(axes, [](const Axis& axis) { return axis.size.is_static() && axis.stride.is_static(); });
}

Order row_major(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order with_innermost(Order order, const std::vector<int>& axes) {
  for (const int axis : axes) {
    std::erase(order, axis);
    order.push_back(axis);
  }
  return order;
}

Order order_of(const Place& place) {
  const auto pitch = [&](int axis) { return place.axes[axis].pitch; };
  Order order = row_major(place.rank());
  std::erase_if(order, [&](int axis) { return pitch(axis) == 0; });
  std::ranges::stable_sort(order, std::greater(), pitch);
  for (int axis = 0; axis < place.rank(); ++axis) {
    if (pitch(axis) == 0) order.insert(axis == 0 ? order.begin() : std::ranges::find(order, axis - 1) + 1, axis);
  }
  return order;
}

double typical_count(const Place& place) {
  double count = 1;
  for (const Axis& axis : place.axes) count *= axis.pitch > 0 ? typical(axis.size) : 1;
  return count;
}

Place dense(int storage, const ir::TensorType& type, const Order& order) {
  Place place{storage, type.element, 0, std::vector<Axis>(order.size())};
  Axis inner{1, 1, 1};
  for (const int axis : std::views::reverse(order)) {
    if (!same(type.shape[axis], 1)) place.axes[axis] = inner = after(inner, type.shape[axis]);
  }
  return place;
}

bool is_dense(const Place& place, const Order& order, int count) {
  const Place model = dense(place.storage, {place.type, place.shape()}, order);
  return std::all_of(order.end() - count, order.end(), [&](int axis) {
    return place.axes[axis].is_single() || same(place.axes[axis].stride, model.axes[axis].stride);
  });
}

Place positions_along(const ir::Shape& shape, int axis) {
  return view_of({.axes = {{shape[axis], 1, 0}}}, {ir::loop(axis)}, shape);
}

Place view_of(const Place& source, const ir::IndexMap& map, const ir::Shape& shape) {
  Place view{source.storage, source.type, source.offset};
  for (const ir::Dim size : shape) view.axes.push_back({size});
  for (int axis = 0; axis < source.rank(); ++axis) {
    const Axis& from = source.axes[axis];
    view.offset = view.offset + map[axis].offset * from.stride;
    for (const auto [loop, coefficient] : map[axis].terms) {
      Axis& to = view.axes[loop];
      if (to.is_single()) continue;
      to.stride = to.stride + from.stride * coefficient;
      to.pitch += from.pitch * std::abs(static_cast<double>(coefficient));
    }
  }
  return view;
}

Place slice_of(Place source, int axis, ir::Dim start, ir::Dim count) {
  Axis& cut = source.axes[axis];
  source.offset = source.offset + start * cut.stride;
  cut = same(count, 1) ? Axis{} : Axis{count, cut.stride, cut.pitch};
  return source;
}

std::optional<Place> reshape_of(const Place& source, const ir::Shape& shape) {
  std::vector<Axis> runs = runs_of(source);
  if (runs.empty()) runs.push_back({1, 1, 1});
  Place result{source.storage, source.type, source.offset, std::vector<Axis>(shape.size())};
  // Each run must be cut into whole axes. The counts are equal, so the last run takes whatever is left.
  size_t run = 0;
  ir::Dim covered = 1;
  Axis inner{1, runs[0].stride, runs[0].pitch};
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (same(shape[axis], 1)) continue;
    result.axes[axis] = inner = after(inner, shape[axis]);
    covered = covered * shape[axis];
    if (run + 1 < runs.size() && same(covered, runs[run].size)) {
      ++run;
      covered = 1;
      inner = {1, runs[run].stride, runs[run].pitch};
    }
  }
  if (run + 1 < runs.size()) return std::nullopt;
  return result;
}

}  // namespace weft::plan
