#include "ir/loop_roles.h"

#include <algorithm>

namespace weft::ir {
namespace {

int count_mentions(const IndexMap& map, int index) {
  int count = 0;
  for (const IndexExpr& expr : map) count += static_cast<int>(std::ranges::count(expr.terms, index, &Term::loop));
  return count;
}

// One result is the bare loop, and no other mentions it.
bool is_bare_in(const IndexMap& map, int index) {
  return count_mentions(map, index) == 1 && std::ranges::count(map, index, &IndexExpr::bare_loop) == 1;
}

}  // namespace

bool mentions(const IndexMap& map, int loop) { return count_mentions(map, loop) > 0; }

Dim size_of(const Shape& sizes, const std::vector<int>& loops) {
  Dim size = 1;
  for (const int loop : loops) size = size * sizes[loop];
  return size;
}

ContractionRoles infer_contraction(const Contract& contract) {
  ContractionRoles roles;
  for (int index = 0; index < contract.loops.count(); ++index) {
    const bool left = is_bare_in(contract.lhs, index);
    const bool right = is_bare_in(contract.rhs, index);
    if (index >= contract.loops.rank) {
      if (left && right) roles.k.push_back(index);
    } else if (left || right) {
      (left && right ? roles.batch : (left ? roles.m : roles.n)).push_back(index);
    }
  }
  return roles;
}

std::vector<Window> find_windows(const IndexMap& map, const Loops& loops) {
  std::vector<Window> windows;
  for (int axis = 0; axis < std::ssize(map); ++axis) {
    if (map[axis].terms.size() != 2) continue;
    const auto [image, filter] = std::ranges::minmax(map[axis].terms, {}, &Term::loop);
    if (image.loop >= loops.rank || filter.loop < loops.rank) continue;
    if (count_mentions(map, image.loop) > 1 || count_mentions(map, filter.loop) > 1) continue;
    windows.push_back({axis, image.loop, filter.loop, image.coefficient, filter.coefficient});
  }
  return windows;
}

std::optional<ConvolutionRoles> infer_convolution(const Contract& contract) {
  std::vector<Window> windows = find_windows(contract.lhs, contract.loops);
  std::erase_if(windows, [&](const Window& window) { return !is_bare_in(contract.rhs, window.filter_loop); });
  if (windows.empty()) return std::nullopt;
  ContractionRoles roles = infer_contraction(contract);
  return ConvolutionRoles{std::move(roles.m), std::move(windows), std::move(roles.n), std::move(roles.k),
                          std::move(roles.batch)};
}

}  // namespace weft::ir
