#include "backends/cpu/steps/interpolation.h"

#include <algorithm>

namespace weft::cpu {
namespace {

// The step's places. Each of the last two is some indices, and is followed by their weights.
enum InterpolationTensor : uint8_t { resampled_tensor, source_tensor, taps_tensor, prelude_tensor = 4 };

// One interpolation at known sizes.
struct BoundTaps {
  BoundTaps(const Binder& binder, std::span<const Place> places, InterpolationTensor tensor, int axis, DataType type)
      : kernel(binder.kernels.interpolate(type)),
        indices(binder.origin(places[tensor])),
        weights(binder.origin(places[tensor + 1])),
        count(binder.size(places[tensor].axes[1].size)),
        source_stride(binder.size(places[source_tensor].axes[axis].stride)) {}

  InterpolationKernel kernel;
  Origin indices;
  Origin weights;
  int64_t count;  // For each result.
  int64_t source_stride;
};

// Vectors run along what lies inside the axis. Where that is only an element or a pixel's few channels, several lines
// are transposed into the cache, so that they lie side by side, and their results are transposed back.
class InterpolationTask final : public Task {
 public:
  InterpolationTask(const Binder& binder, std::span<const Place> places, int axis, std::optional<int> down)
      : result_(binder.origin(places[resampled_tensor])),
        source_(binder.origin(places[source_tensor])),
        taps_(binder, places, taps_tensor, axis, down ? float32 : places[source_tensor].type),
        element_size_(down ? result_.element_size : source_.element_size),
        copy_in_(binder.kernels.copy(element_size_)),
        copy_out_(binder.kernels.copy(sizeof(float))) {
    if (down) prelude_.emplace(binder, places, prelude_tensor, *down, places[source_tensor].type);
    find_lines(binder, places, axis, down);
    const bool has_short_runs = run_length_ < binder.kernels.lanes;
    if (has_short_runs && !down) lines_.rows = take_innermost(lines_.outer);
    transposes_ = has_short_runs && gains_from_transposing(binder.kernels.lanes);
    lines_.block_rows = has_short_runs ? 4 : 1;
    lines_.block_columns = transposes_ || down ? lines_.columns.size : std::max(8192 / run_length_, int64_t{1});
    constexpr int64_t cached_bytes = 24 << 10;
    if (transposes_)
      lines_.block_rows = least_lines * std::clamp(cached_bytes / (least_lines * line_bytes()), int64_t{1}, int64_t{4});

    const int64_t lines = std::min(lines_.block_rows, lines_.rows.size);
    ScratchParts parts;
    parts.take<float>(down ? lines * source_length_ : 0);
    staged_source_ = parts.take<std::byte>(transposes_ ? lines * source_length_ * element_size_ : 0);
    staged_result_ = parts.take<float>(transposes_ ? lines * lines_.columns.size * run_length_ : 0);
    scratch_bytes_ = parts.end;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }
  std::string describe() const override {
    return std::string(prelude_ ? "along two axes" : "along one axis") + (transposes_ ? ", on transposed lines" : "");
  }

  void run(const Frame& frame) override {
    const Block first = lines_[0];
    const int64_t terms = first.elements() * (4 + run_length_) * taps_.count +
                          (prelude_ ? first.rows * source_length_ * prelude_->count : 0);
    frame.share(lines_.count(), static_cast<double>(terms) / 4, [&](int64_t begin, int64_t end, std::byte* scratch) {
      lines_.for_each(begin, end, [&](const Block& block) { run_block(frame, block, scratch); });
    });
  }

 private:
  static constexpr int64_t least_lines = 16;

  void find_lines(const Binder& binder, std::span<const Place> places, int axis, std::optional<int> down) {
    const auto loop_of = [&](int along, InterpolationTensor tensor, int64_t taps) {
      Loop loop;
      binder.read_axis(places[resampled_tensor], along, resampled_tensor, loop);
      loop.strides[tensor] = taps;
      return loop;
    };
    lines_.columns = loop_of(axis, taps_tensor, taps_.count);
    if (down && prelude_) lines_.rows = loop_of(*down, prelude_tensor, prelude_->count);
    Order others = order_of(places[resampled_tensor]);
    std::erase_if(others, [&](int other) { return other == axis || other == down; });
    lines_.outer = merged(binder.nest(places.first(2), others));
    if (!lines_.outer.empty() && lines_.outer.back().strides == Offsets{1, 1})
      run_length_ = take_innermost(lines_.outer).size;
    source_length_ = binder.size(places[source_tensor].axes[axis].size) * run_length_;
  }

  int64_t line_bytes() const {
    return source_length_ * element_size_ + lines_.columns.size * run_length_ * result_.element_size;
  }

  // Transposing an element takes about a third of the time of a term that is added alone.
  bool gains_from_transposing(int64_t lanes) const {
    constexpr int64_t most_bytes = 2 << 20;
    const int64_t length = lines_.columns.size * run_length_;
    return taps_.source_stride == run_length_ && lines_.columns.strides[resampled_tensor] == run_length_ &&
           lines_.rows.size * run_length_ >= lanes && source_length_ + length < 3 * length * taps_.count &&
           least_lines * line_bytes() <= most_bytes;
  }

  void run_block(const Frame& frame, const Block& block, std::byte* scratch) const {
    const auto work_of = [&](const BoundTaps& taps, InterpolationTensor tensor) {
      return Interpolation{.source = frame.address(source_) + block.offsets[source_tensor] * source_.element_size,
                           .source_stride = taps.source_stride,
                           .indices = frame.address<int64_t>(taps.indices) + block.offsets[tensor],
                           .weights = frame.address<float>(taps.weights) + block.offsets[tensor],
                           .taps = taps.count};
    };
    Interpolation work = work_of(taps_, taps_tensor);
    work.result = frame.address<float>(result_) + block.offsets[resampled_tensor];
    work.result_stride = lines_.columns.strides[resampled_tensor];
    work.count = block.columns;
    work.run_length = run_length_;
    work.lines = block.rows;
    work.source_line_stride = lines_.rows.strides[source_tensor];
    work.result_line_stride = lines_.rows.strides[resampled_tensor];
    if (prelude_) {
      Interpolation rows = work_of(*prelude_, prelude_tensor);
      work.source = rows.result = reinterpret_cast<float*>(scratch);
      work.source_line_stride = rows.result_stride = rows.run_length = source_length_;
      rows.count = block.rows;
      prelude_->kernel(rows);
    }
    transposes_ ? run_transposed(work, scratch) : taps_.kernel(work);
  }

  void run_transposed(const Interpolation& apart, std::byte* scratch) const {
    const int64_t count = apart.lines;
    Interpolation all = apart;
    all.source = scratch + staged_source_;
    all.result = reinterpret_cast<float*>(scratch + staged_result_);
    all.source_stride = all.result_stride = all.run_length = run_length_ * count;
    all.lines = 1;
    copy_in_({apart.source, 1, apart.source_line_stride}, {scratch + staged_source_, count, 1}, source_length_, count);
    taps_.kernel(all);
    copy_out_({all.result, 1, count}, {apart.result, apart.result_line_stride, 1}, count, apart.count * run_length_);
  }

  Origin result_;
  Origin source_;
  BoundTaps taps_;
  std::optional<BoundTaps> prelude_;
  int64_t element_size_;  // Of what `taps_` reads.
  CopyKernel copy_in_;
  CopyKernel copy_out_;
  Blocks lines_;  // The columns run along the axis, and with a prelude the rows run along its own.
  int64_t run_length_ = 1;
  int64_t source_length_ = 0;  // Of a line, in elements.
  bool transposes_ = false;
  size_t staged_source_ = 0;  // In the scratch, which starts with the prelude's rows.
  size_t staged_result_ = 0;
  size_t scratch_bytes_ = 0;
};

}  // namespace

bool lie_as_rows(const Place& source, int down, int across) {
  Order order = order_of(source);
  std::erase_if(order, [&](int axis) { return source.axes[axis].is_single(); });
  const std::span<const int> inner(std::ranges::find(order, down), order.end());
  return inner.size() >= 2 && inner[1] == across &&
         is_dense(source, plan::with_innermost(order_of(source), {inner.begin(), inner.end()}),
                  static_cast<int>(inner.size()) - 1);
}

Step interpolation_step(const Place& result, const Place& source, const Taps& taps,
                        const std::optional<Taps>& prelude) {
  std::vector<Place> places{result, source, taps.indices, taps.weights};
  if (prelude) places.insert(places.end(), {prelude->indices, prelude->weights});
  return make_step<InterpolationTask>("interpolation", std::move(places), taps.axis,
                                      prelude ? std::optional(prelude->axis) : std::nullopt);
}

}  // namespace weft::cpu
