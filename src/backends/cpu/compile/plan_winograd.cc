#include "backends/cpu/compile/plan_winograd.h"

#include <algorithm>
#include <ranges>

#include "backends/cpu/kernels/gemm/integer_winograd.h"
#include "backends/cpu/kernels/gemm/kernel.h"

namespace weft::cpu {
namespace {

// Shorter filters than these, but for those of 3 and 5 taps, would gain too little from being cut into pieces.
bool is_long(ir::Dim taps) { return taps.is_static() && taps.example() >= 6; }

// The last window with a stride of 1 that is long, or has 3 or 5 taps. If so few, also the one before it that is alike.
std::vector<ir::Window> dense_windows(const ContractLoops& loops, const Lhs& lhs) {
  std::vector<ir::Window> windows;
  for (const ir::Window& window : std::views::reverse(lhs.windows())) {
    const ir::Dim taps = loops.sizes[window.filter_loop];
    const bool suits = windows.empty() ? same(taps, 3) || same(taps, 5) || is_long(taps)
                                       : !is_long(taps) && same(taps, loops.sizes[windows[0].filter_loop]);
    if (suits && window.stride == 1 && windows.size() < 2) windows.insert(windows.begin(), window);
  }
  return windows;
}

// The largest patch first.
std::vector<WinogradShape> shapes_for(ir::Dim taps, size_t windows) {
  const auto shape = [&](WinogradSide side) { return WinogradShape{windows == 2 ? side : WinogradSide{}, side}; };
  if (same(taps, 5)) return {shape({2, 5})};
  // A long filter's pieces overlap, which leaves the small patch nothing to save.
  return is_long(taps) ? std::vector{shape({4, 3})} : std::vector{shape({4, 3}), shape({2, 3})};
}

// Of one input channel and one output channel.
struct Work {
  Work(const ContractLoops& loops, const std::vector<ir::Window>& windows, const Order& rows, WinogradShape shape) {
    for (const int loop : rows) {
      const auto window = std::ranges::find(windows, loop, &ir::Window::image_loop);
      const ir::Dim size = loops.sizes[loop];
      const auto [outputs, taps] = window != windows.end() ? shape.across : WinogradSide{};
      const int64_t dilation = window != windows.end() ? window->dilation : 1;
      patches = patches * (size / (outputs * dilation) * dilation + min(size % (outputs * dilation), dilation));
      ir::Dim inside = 0;
      for (int tap = -taps / 2; tap <= taps / 2 && size.is_static(); ++tap)
        inside = inside + max(size - std::abs(tap) * dilation, 0);
      direct_terms = direct_terms * inside;
      widest_dilation = std::max(widest_dilation, dilation);
    }
  }

  // A wide dilation leaves patches half empty.
  bool is_saved_by(WinogradShape shape) const {
    if (widest_dilation == 1 || !patches.is_static()) return widest_dilation <= 6;
    return (4 * patches * shape.points() < 3 * direct_terms).is_certain();
  }

  ir::Dim patches = 1;
  ir::Dim direct_terms = 1;  // That are not skipped as padding, if sizes are static.
  int64_t widest_dilation = 1;
};

}  // namespace

std::optional<WinogradPlan> plan_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows,
                                          const Kernels& kernels) {
  const auto is_wide = [&](const Order& channels) {
    return channels.size() == 1 && !is_below(loops.sizes[channels[0]], loops.groups.empty() ? 16 : 8);
  };
  const std::vector<ir::Window> windows = dense_windows(loops, lhs);
  Order slices = loops.taps;
  for (const ir::Window& window : windows) std::erase(slices, window.filter_loop);
  if (windows.empty() || loops.groups.size() > 1 || !is_wide(loops.depth) || !lhs.has_axis(loops.depth[0]) ||
      !is_wide(loops.columns)) {
    return std::nullopt;
  }
  const ir::Dim taps = loops.sizes[windows[0].filter_loop];
  std::vector<WinogradShape> shapes = shapes_for(taps, windows.size());
  const int64_t pieces = divide_up(taps.example(), shapes[0].across.taps);
  if (!is_below(loops.size_of(slices) * pieces, WinogradPlan::max_slices + 1)) return std::nullopt;
  // Fewer weights than these would not repay the transforms, except in groups, whose direct gemms are slow too.
  const ir::Dim matrix = loops.size_of(loops.depth) * loops.size_of(loops.columns);
  const ir::Dim weights = matrix * shapes[0].taps();
  const bool is_narrow = is_below(weights, int64_t{36} * kernels.lanes * kernels.lanes);
  if (is_narrow && (loops.groups.empty() || is_below(weights, int64_t{9} * kernels.lanes * kernels.lanes)))
    return std::nullopt;

  // Larger patches save more arithmetic but make the weights larger, so few patches are bound by reading those. Where
  // sizes are dynamic, many channels suggest a small image.
  // Processors with a matrix unit read memory slowly, and have a faster way of computing directly.
  const int64_t fewest_patches = is_narrow || std::ranges::any_of(kernels.gemms, &GemmKernel::is_matrix_unit) ? 32 : 12;
  if (is_narrow || !loops.groups.empty()) shapes.resize(1);
  for (const WinogradShape& shape : shapes) {
    const Work work(loops, windows, rows, shape);
    const bool seems_small = !work.patches.is_static() && !is_below(matrix, 1 << 17);
    if (work.is_saved_by(shape) && !is_below(work.patches, fewest_patches) &&
        (&shape == &shapes.back() || !seems_small))
      return WinogradPlan{shape, windows, slices, loops.depth[0], is_below(work.patches, 17)};
  }
  return std::nullopt;
}

std::optional<WinogradPlan> plan_integer_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows,
                                                  const IntegerWinograd& method) {
  constexpr WinogradShape shape = IntegerWinograd::shape;
  const std::vector<ir::Window> windows = dense_windows(loops, lhs);
  const auto is_plain = [&](const ir::Window& window) {
    return window.dilation == 1 && same(loops.sizes[window.filter_loop], shape.across.taps);
  };
  if (windows.size() != 2 || loops.taps.size() != 2 || !std::ranges::all_of(windows, is_plain) ||
      !loops.groups.empty() || loops.depth.size() != 1 || loops.columns.size() != 1 || !lhs.has_axis(loops.depth[0]) ||
      is_below(loops.size_of(loops.depth), method.least_channels) ||
      !is_below(loops.size_of(loops.depth), IntegerWinograd::most_channels + 1) ||
      is_below(loops.size_of(loops.columns), method.least_columns)) {
    return std::nullopt;
  }
  // A dynamic batch is most often 1.
  Order counted = rows;
  std::erase_if(counted, [&](int loop) {
    return !loops.sizes[loop].is_static() && std::ranges::count(windows, loop, &ir::Window::image_loop) == 0;
  });
  if (is_below(Work(loops, windows, counted, shape).patches, method.fewest_patches)) return std::nullopt;
  return WinogradPlan{.shape = shape, .windows = windows, .depth = loops.depth[0]};
}

}  // namespace weft::cpu
