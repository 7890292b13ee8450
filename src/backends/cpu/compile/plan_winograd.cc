#include "backends/cpu/compile/plan_winograd.h"

#include <algorithm>

#include "backends/cpu/kernels/gemm/kernel.h"

namespace weft::cpu {
namespace {

// The windows of several taps, if there are one or two, alike and dense.
std::vector<ir::Window> dense_windows(const ContractLoops& loops, const Lhs& lhs) {
  std::vector<ir::Window> windows = lhs.windows();
  std::erase_if(windows, [&](const ir::Window& window) { return same(loops.sizes[window.filter_loop], 1); });
  const auto is_dense = [&](const ir::Window& window) {
    return window.stride == 1 && window.dilation == 1 &&
           same(loops.sizes[window.filter_loop], loops.sizes[windows[0].filter_loop]);
  };
  const bool suits = windows.size() <= 2 && std::ranges::all_of(windows, is_dense) &&
                     std::ranges::equal(loops.taps, windows, {}, {}, &ir::Window::filter_loop);
  return suits ? windows : std::vector<ir::Window>();
}

// The largest patch first.
std::vector<WinogradShape> shapes_for(ir::Dim taps, size_t windows) {
  const auto shape = [&](WinogradSide side) { return WinogradShape{windows == 2 ? side : WinogradSide{}, side}; };
  if (same(taps, 5)) return {shape({2, 5})};
  if (!same(taps, 3)) return {};
  return windows == 2 ? std::vector{shape({4, 3}), shape({2, 3})} : std::vector{shape({4, 3})};
}

}  // namespace

std::optional<WinogradPlan> plan_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows,
                                          const Kernels& kernels) {
  const auto is_wide = [&](const Order& channels) {
    return channels.size() == 1 && !is_below(loops.sizes[channels[0]], 16);
  };
  const std::vector<ir::Window> windows = dense_windows(loops, lhs);
  if (windows.empty() || !loops.groups.empty() || !is_wide(loops.depth) || !lhs.has_axis(loops.depth[0]) ||
      !is_wide(loops.columns)) {
    return std::nullopt;
  }
  // Fewer weights than these would not repay the transforms.
  const ir::Dim matrix = loops.size_of(loops.depth) * loops.size_of(loops.columns);
  if (is_below(matrix * loops.size_of(loops.taps), 9 << 10)) return std::nullopt;

  // Larger patches save more arithmetic but make the weights larger, so few patches are bound by reading those. Where
  // sizes are dynamic, many channels suggest a small image.
  // Processors with a matrix unit read memory slowly, and have a faster way of computing directly.
  const int64_t fewest_patches = std::ranges::any_of(kernels.gemms, &GemmKernel::is_matrix_unit) ? 32 : 12;
  const std::vector<WinogradShape> shapes = shapes_for(loops.sizes[loops.taps[0]], windows.size());
  for (const WinogradShape& shape : shapes) {
    ir::Dim patches = 1;
    for (const int loop : rows) {
      const bool slides = std::ranges::count(windows, loop, &ir::Window::image_loop) > 0;
      patches = patches * divide_up(loops.sizes[loop], slides ? shape.across.outputs : 1);
    }
    const bool seems_small = !patches.is_static() && !is_below(matrix, 1 << 17);
    if (!is_below(patches, fewest_patches) && (&shape == &shapes.back() || !seems_small)) {
      return WinogradPlan{shape, windows, loops.depth[0]};
    }
  }
  return std::nullopt;
}

}  // namespace weft::cpu
