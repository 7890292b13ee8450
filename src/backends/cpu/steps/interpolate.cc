#include "backends/cpu/steps/primitives.h"

namespace weft::cpu {
namespace {

class InterpolationTask final : public Task {
 public:
  InterpolationTask(const Binder& binder, std::span<const Place> places, int axis)
      : kernel_(binder.kernels.interpolate),
        result_(binder.origin(places[0])),
        source_(binder.origin(places[1])),
        below_(binder.origin(places[2])),
        above_(binder.origin(places[3])),
        weights_(binder.origin(places[4])) {
    Order others = order_of(places[0]);
    std::erase(others, axis);
    lines_.outer = merged(binder.nest(places.first(2), others));
    if (!lines_.outer.empty() && lines_.outer.back().strides == Offsets{1, 1})
      run_length_ = take_innermost(lines_.outer).size;
    lines_.columns = {binder.size(places[0].axes[axis].size), {binder.size(places[0].axes[axis].stride), 0, 1}};
    lines_.block_columns = std::max(8192 / run_length_, int64_t{1});
    source_stride_ = binder.size(places[1].axes[axis].stride);
  }

  void run(const Frame& frame) override {
    const auto cycles = static_cast<double>(lines_[0].columns * (4 + run_length_)) / 2;
    frame.share(lines_.count(), cycles, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t index = begin; index < end; ++index) {
        const Block block = lines_[index];
        const int64_t position = block.offsets[2];
        kernel_({frame.address<float>(source_) + block.offsets[1], source_stride_,
                 frame.address<int64_t>(below_) + position, frame.address<int64_t>(above_) + position,
                 frame.address<float>(weights_) + position, frame.address<float>(result_) + block.offsets[0],
                 lines_.columns.strides[0], block.columns, run_length_});
      }
    });
  }

 private:
  void (*kernel_)(const Interpolation&);
  Origin result_;
  Origin source_;
  Origin below_;
  Origin above_;
  Origin weights_;
  Blocks lines_;  // Of the result, the source and the position along the axis.
  int64_t run_length_ = 1;
  int64_t source_stride_ = 0;
};

}  // namespace

Step interpolation_step(const Place& result, const Place& source, int axis, const Place& below, const Place& above,
                        const Place& weights) {
  return make_step<InterpolationTask>("interpolation", {result, source, below, above, weights}, axis);
}

}  // namespace weft::cpu
