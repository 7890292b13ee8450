#include "backends/cpu/gemm/winograd.h"

#include <algorithm>

#include "backends/cpu/gemm/filter_check.h"
#include "backends/cpu/gemm/packing.h"
#include "backends/cpu/gemm/patches.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// A block's transformed inputs and outputs should stay in the second-level cache while the weights stream past.
constexpr int64_t block_patches(WinogradShape shape) { return shape.down.taps == 1 ? 60 : 42; }
constexpr int64_t max_block_patches = block_patches({});
constexpr int64_t max_set_channels = 64;
constexpr int max_points = 36;
constexpr int max_row_terms = 50;  // The taps of each output in one row of a patch.

// packed[group][point][panel][slice][channel][width], and then gains[slice][group][channel].
struct PackedFilters {
  PackedFilters(WinogradShape shape, const FilterLayout& layout)
      : groups(layout.groups.size),
        channels(layout.depth.back().size),
        piece_taps(shape.taps()),
        taps(shape.down.taps == 1 ? layout.depth[0].size : piece_taps),
        pieces(divide_up(taps, piece_taps)),
        piece_slices(iterations(layout.depth) / taps / channels),
        slices(pieces * piece_slices),
        width(layout.width),
        panels(divide_up(layout.columns.size, width)),
        matrix(slices * channels * width),
        point(panels * matrix),
        group(shape.points() * point) {}

  int64_t first_tap(int64_t piece) const { return std::min(piece * piece_taps, taps - piece_taps); }
  int64_t gains(int64_t slice, int64_t number) const { return groups * group + (slice * groups + number) * channels; }

  int64_t groups;
  int64_t channels;  // Of a group, as are the panels.
  int64_t piece_taps;
  int64_t taps;  // Of the windows.
  int64_t pieces;
  int64_t piece_slices;
  int64_t slices;
  int64_t width;
  int64_t panels;
  int64_t matrix;  // In floats: of one panel, of all those of one point, and of all points.
  int64_t point;
  int64_t group;
};

class WinogradTask final : public PatchTask {
 public:
  WinogradTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction,
               const WinogradPlan& plan, const FilterLayout& layout)
      : PatchTask(binder, places, contraction, plan),
        kernels_(binder.kernels),
        transforms_(kernels_.winograd(plan.shape)),
        filters_(binder.origin(places.back())),
        filter_group_stride_(layout.groups.strides[0]),
        gemm_(*kernels_.float_gemm),
        packed_(shape_, layout),
        copy_panel_(kernels_, {packed_.width}, {}, layout.depth, layout.columns) {
    places = places.first(contraction.places.size());
    Nest groups = merged(binder.nest(places, contraction.outer));
    groups_ = take_innermost(groups);
    const Offsets tap = binder.nest(places, std::array{plan.windows.back().filter_loop})[0].strides;
    for (int64_t piece = 0; piece < packed_.pieces; ++piece) {
      for (const Offsets& slice : list_offsets(binder.nest(places, plan.slices)))
        slices_.push_back(advanced(slice, tap, packed_.first_tap(piece)));
    }

    set_groups_ = std::clamp(max_set_channels / packed_.channels, int64_t{1}, groups_.size);
    while (groups_.size % set_groups_ != 0) --set_groups_;
    set_channels_ = set_groups_ * packed_.channels;
    zeros_ = Memory(set_channels_ * sizeof(float));
    blocks_ = divide_up(patches_, block_patches(shape_));
    if (blocks_ > 1 && sets() == 1) blocks_ = std::min(round_up(blocks_, binder.threads), patches_);
    // A row of zeros stands for each slice in the padding. The odd cache line keeps the points of a patch from
    // competing for one set of the cache.
    const int64_t patches = divide_up(patches_, blocks_);
    row_stride_ = round_up(set_channels_, 16);
    const int64_t inputs = (patches * packed_.slices + (packed_.slices > 1 ? 1 : 0)) * row_stride_;
    point_stride_ = std::max(inputs, round_up(patches * packed_.panels * packed_.width, 16)) + 16;
    // The products of each point replace the inputs of the point before, which are still in the first-level cache. Only
    // the other groups of a set would need those again.
    inputs_ = (set_groups_ == 1 ? 1 : std::ssize(pixels_)) * point_stride_;
  }

  // Direct patches come after the others, and then the tail. Each takes the place of the transforms.
  size_t scratch_bytes() const override {
    const int64_t transformed = inputs_ + std::ssize(pixels_) * point_stride_;
    return std::max<size_t>(std::max(transformed, shape_.taps() * packed_.matrix) * sizeof(float),
                            epilogue_.scratch_bytes());
  }

  double operations() const override {
    return operations_for(groups_.size * packed_.piece_slices * packed_.taps * packed_.channels);
  }

  void run(const Frame& frame) override {
    // Threads share a block only if there is just one, since each has to transform its inputs.
    const int64_t panels = packed_.panels;
    const int64_t parts = blocks_ * sets() == 1 ? std::min<int64_t>(panels, frame.threads()) : 1;
    const int64_t items = sets() * blocks_ * parts;
    frame.share_sums(
        items, operations() / static_cast<double>(items) / 64, [&](int64_t begin, int64_t end, std::byte* scratch) {
          for (int64_t item = begin; item < end; ++item) {
            const int64_t part = item % parts;
            convolve_block(frame, item / parts % blocks_,
                           {item / parts / blocks_ * set_groups_, panels * part / parts, panels * (part + 1) / parts},
                           reinterpret_cast<float*>(scratch));
          }
        });
  }

 private:
  // Some panels of each group of a set.
  struct Part {
    int64_t first_group;
    int64_t first_panel;
    int64_t end_panel;
  };

  int64_t sets() const { return groups_.size / set_groups_; }

  // Those that one slice of a patch reads.
  using Pixels = std::array<const float*, max_points>;

  // False if all are padding.
  bool find_slice(const Frame& frame, Block patch, int64_t slice, Pixels& pixels) const {
    patch.offsets = advanced(patch.offsets, slices_[slice]);
    return find_pixels<float>(frame, patch, zeros_.as<float>(), pixels.data());
  }

  // rows[slice * max_block_patches + patch] is where that transform lies, for the first point.
  using Rows = std::array<const void*, WinogradPlan::max_slices * max_block_patches>;

  void convolve_block(const Frame& frame, int64_t block, const Part& part, float* scratch) const {
    // Those that are transformed fill it from the front, and the others from the back.
    std::array<Block, max_block_patches> patches;
    size_t transformed = 0;
    size_t direct = 0;
    Rows rows;
    float* const zeros = scratch + inputs_;
    float* next = zeros;
    if (packed_.slices > 1) {
      for (size_t point = 0; point < pixels_.size(); ++point) std::fill_n(next + point * point_stride_, row_stride_, 0);
      next += row_stride_;
    }
    for (int64_t number = patches_ * block / blocks_; number < patches_ * (block + 1) / blocks_; ++number) {
      Block patch = patch_at(number);
      patch.offsets = advanced(patch.offsets, groups_.strides, part.first_group);
      const bool has_rim = across_.has_neighbour(number % across_.patches()) ||
                           down_.has_neighbour(number / across_.patches() % down_.patches());
      std::array<Pixels, WinogradPlan::max_slices> pixels;
      std::array<PatchInput::Slice, WinogradPlan::max_slices> slices;
      size_t count = 0;
      for (int64_t slice = 0; slice < packed_.slices; ++slice) {
        const bool is_zeros = !find_slice(frame, patch, slice, pixels[slice]) && packed_.slices > 1;
        rows[slice * max_block_patches + transformed] = is_zeros ? zeros : next;
        if (is_zeros) continue;
        const float* gains = address(frame, rhs_tensor, {}) + packed_.gains(slice, part.first_group);
        slices[count++] = {pixels[slice].data(), gains, std::exchange(next, next + row_stride_)};
      }
      const int64_t next_patch = across_.outputs * across_.step[lhs_tensor];
      const bool is_safe = transforms_.input(
          {{slices.data(), count}, patch.rows, patch.columns, has_rim, set_channels_, next_patch}, point_stride_);
      patches[is_safe ? transformed++ : patches.size() - ++direct] = patch;
    }
    for (int64_t group = 0; group < set_groups_ && transformed > 0; ++group) {
      multiply_points(frame, static_cast<int64_t>(transformed), rows, part, group, zeros, scratch);
      transform_outputs(frame, std::span(patches).first(transformed), part, group, scratch);
    }
    if (direct > 0) convolve_directly(frame, std::span(patches).last(direct), part, scratch);
    if (!epilogue_.plan().tail) return;
    finish(frame, std::span(patches).first(transformed), part, scratch);
    finish(frame, std::span(patches).last(direct), part, scratch);
  }

  // Calls visit(group in the set, panel, its columns, the offsets of its first column in a patch).
  template <class Visit>
  void for_each_panel(const Part& part, const Visit& visit) const {
    for (int64_t group = 0; group < set_groups_; ++group) {
      for (int64_t panel = part.first_panel; panel < part.end_panel; ++panel) {
        visit(group, panel, std::min(packed_.width, columns_.size - panel * packed_.width),
              advanced(advanced({}, groups_.strides, group), columns_.strides, panel * packed_.width));
      }
    }
  }

  int64_t columns_of(const Part& part) const {
    return std::min(part.end_panel * packed_.width, columns_.size) - part.first_panel * packed_.width;
  }

  // products[point][patch][column]. A point's inputs stay in the first-level cache while all panels pass.
  void multiply_points(const Frame& frame, int64_t patches, const Rows& rows, const Part& part, int64_t group,
                       const float* zeros, float* products) const {
    const float* weights = address(frame, rhs_tensor, {}) + (part.first_group + group) * packed_.group;
    const int64_t columns = round_up(columns_of(part), kernels_.lanes);
    GemmBlock block{.m = patches,
                    .taps = packed_.slices,
                    .k = packed_.channels,
                    .a = rows.data(),
                    .tap_stride = max_block_patches,
                    .padding = packed_.slices > 1 ? zeros : nullptr,
                    .ldb = packed_.width,
                    .ldc = columns,
                    .prefetch_bytes = packed_.matrix * int64_t{sizeof(float)}};
    for (int64_t point = 0; point < std::ssize(pixels_); ++point, weights += packed_.point) {
      block.a_offset = point * point_stride_ + group * packed_.channels;
      for (int64_t panel = part.first_panel, left = 0; left < columns; ++panel, left += packed_.width) {
        const int64_t next = panel + 1 < part.end_panel ? panel + 1 : packed_.panels + part.first_panel;
        block.n = std::min(packed_.width, columns - left);
        block.b = weights + panel * packed_.matrix;
        block.c = products + point * point_stride_ + left;
        block.prefetch = reinterpret_cast<const std::byte*>(weights + next * packed_.matrix);
        gemm_.run(block);
      }
    }
  }

  void transform_outputs(const Frame& frame, std::span<const Block> patches, const Part& part, int64_t group,
                         const float* products) const {
    const int residual = epilogue_.plan().residual;
    const Offsets corner = advanced(advanced(patches[0].offsets, groups_.strides, group), columns_.strides,
                                    part.first_panel * packed_.width);
    Patch result{.output = {nullptr, down_.step[result_tensor], across_.step[result_tensor]},
                 .rows = 0,
                 .columns = 0,
                 .channels = columns_of(part),
                 .head = epilogue_.head(frame, corner, {1, across_.step}),
                 .residual_row_stride = down_.step[residual]};
    float* const output = address(frame, result_tensor, corner);
    const float* const residuals = result.head.residual;
    for (const Block& patch : patches) {
      const auto distance = [&](int tensor) { return patch.offsets[tensor] - patches[0].offsets[tensor]; };
      result.output.data = output + distance(result_tensor);
      result.head.residual = residuals != nullptr ? residuals + distance(residual) : nullptr;
      result.rows = patch.rows;
      result.columns = patch.columns;
      transforms_.output(products, point_stride_, result);
      products += round_up(result.channels, kernels_.lanes);
    }
  }

  void convolve_directly(const Frame& frame, std::span<const Block> patches, const Part& part, float* filters) const {
    for_each_panel(part, [&](int64_t group, int64_t panel, int64_t columns, const Offsets& first_column) {
      copy_panel_(frame.address(filters_) + (part.first_group + group) * filter_group_stride_ * int64_t{sizeof(float)},
                  panel, filters);
      for (const Block& patch : patches) {
        std::array<Pixels, WinogradPlan::max_slices> pixels;
        for (int64_t slice = 0; slice < packed_.slices; ++slice) find_slice(frame, patch, slice, pixels[slice]);
        for (int64_t row = 0; row < patch.rows; ++row) {
          std::array<const void*, WinogradPlan::max_slices * max_row_terms> terms;
          auto* next = terms.data();
          for (int64_t number = 0; number < packed_.taps; ++number) {
            const int64_t piece = number / packed_.piece_taps;
            const int64_t tap = number - packed_.first_tap(piece);
            const int64_t first = (row + tap / shape_.across.taps) * shape_.across.points() + tap % shape_.across.taps;
            for (const Pixels& slice : std::span(pixels).subspan(piece * packed_.piece_slices, packed_.piece_slices))
              next = std::copy_n(&slice[first], patch.columns, next);
          }
          const Offsets corner = advanced(advanced(patch.offsets, down_.step, row), first_column);
          const EpilogueHead head = epilogue_.head(frame, corner, {1, across_.step});
          gemm_.run({.m = patch.columns,
                     .n = columns,
                     .taps = packed_.taps * packed_.piece_slices,
                     .k = packed_.channels,
                     .a = terms.data(),
                     .tap_stride = patch.columns,
                     .a_offset = group * packed_.channels,
                     .b = filters,
                     .ldb = packed_.width,
                     .c = address(frame, result_tensor, corner),
                     .ldc = across_.step[result_tensor],
                     .head = &head});
        }
      }
    });
  }

  // The epilogue's tail, on the rows of patches that lie side by side.
  void finish(const Frame& frame, std::span<const Block> patches, const Part& part, float* scratch) const {
    const int64_t left = part.first_panel * packed_.width;
    const Loop columns{columns_of(part), columns_.strides};
    for (size_t at = 0; at < patches.size();) {
      Block run = patches[at++];
      for (; at < patches.size() && patches[at].rows == run.rows &&
             patches[at].offsets == advanced(run.offsets, across_.step, run.columns);
           ++at)
        run.columns += patches[at].columns;
      for (int64_t line = 0; line < set_groups_ * run.rows; ++line) {
        const Offsets row = advanced(advanced(run.offsets, down_.step, line / set_groups_), columns_.strides, left);
        apply_tail(frame, advanced(row, groups_.strides, line % set_groups_), {run.columns, across_.step}, columns,
                   reinterpret_cast<std::byte*>(scratch));
      }
    }
  }

  const Kernels& kernels_;
  Winograd transforms_;
  Origin filters_;
  int64_t filter_group_stride_;
  const GemmKernel& gemm_;
  PackedFilters packed_;
  PanelPacker copy_panel_;
  Loop groups_;
  BudgetedVector<Offsets> slices_;
  Memory zeros_;

  int64_t set_groups_ = 1;
  int64_t set_channels_ = 0;
  int64_t blocks_ = 0;
  int64_t row_stride_ = 0;    // In the scratch memory: from one transform to the next,
  int64_t point_stride_ = 0;  // and from point to point.
  int64_t inputs_ = 0;        // Where those start. The products start at 0.
};

// From a panel's [tap][slice] to [tap of a piece][piece][slice].
Memory in_pieces(Memory taps, const PackedFilters& sizes) {
  if (sizes.pieces == 1) return taps;
  const int64_t floats = sizes.matrix / sizes.pieces;
  Memory pieces(sizes.piece_taps * sizes.matrix * sizeof(float));
  std::fill_n(pieces.as<float>(), sizes.piece_taps * sizes.matrix, 0);
  for (int64_t tap = 0; tap < sizes.taps; ++tap) {
    const int64_t piece = tap / sizes.piece_taps;
    std::copy_n(taps.as<float>() + tap * floats, floats,
                pieces.as<float>() + (tap - sizes.first_tap(piece)) * sizes.matrix + piece * floats);
  }
  return pieces;
}

}  // namespace

// Narrower tiles are taller, so fewer of them read each panel from the second-level cache. That leaves the cache more
// time to fetch the next.
int64_t winograd_panel_width(const Kernels& kernels, const WinogradPlan& plan, int64_t columns) {
  const int64_t width = panel_width(*kernels.float_gemm, columns);
  return plan.has_few_patches && width == 4 * kernels.lanes ? width / 2 : width;
}

int64_t winograd_floats(const Kernels& kernels, WinogradShape shape, const FilterLayout& layout) {
  const PackedFilters sizes(shape, layout);
  return sizes.gains(sizes.slices, 0) + kernels.lanes;
}

bool pack_winograd(const Kernels& kernels, WinogradShape shape, const std::byte* source, const FilterLayout& layout,
                   float* packed) {
  const PackedFilters sizes(shape, layout);
  const PanelPacker copy_panel(kernels, {sizes.width}, {}, layout.depth, layout.columns);
  std::vector<float> gains(sizes.piece_slices * sizes.channels);
  for (int64_t group = 0; group < sizes.groups; ++group) {
    FilterCheck check(kernels, sizes.taps, std::ssize(gains));
    for (int64_t panel = 0; panel < sizes.panels; ++panel) {
      Memory taps(sizes.taps * gains.size() * sizes.width * sizeof(float));
      copy_panel(source + group * layout.groups.strides[0] * int64_t{sizeof(float)}, panel, taps.as<float>());
      if (!check.is_unstructured(taps.as<float>(), sizes.width)) return false;
      kernels.winograd(shape).filter(in_pieces(std::move(taps), sizes).as<float>(), sizes.matrix,
                                     packed + group * sizes.group + panel * sizes.matrix, sizes.point);
    }
    if (check.has_blind_spots()) return false;
    check.write_channel_gains(gains);
    for (int64_t slice = 0; slice < sizes.slices; ++slice)
      std::copy_n(&gains[slice % sizes.piece_slices * sizes.channels], sizes.channels,
                  packed + sizes.gains(slice, group));
  }
  return true;
}

Step winograd_step(const Contraction& contraction, const WinogradPlan& plan, const Place& filters,
                   const FilterLayout& layout) {
  std::vector<Place> places = contraction.places;
  places.push_back({filters.storage, filters.type, filters.offset});
  Step step = make_step<WinogradTask, Cut::batch>("winograd", std::move(places), contraction, plan, layout);
  step.usual_places = contraction.places.size();
  return step;
}

}  // namespace weft::cpu
