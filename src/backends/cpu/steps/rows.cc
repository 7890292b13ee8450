#include "backends/cpu/steps/rows.h"

#include <algorithm>

namespace weft::cpu {
namespace {

class RowTask : public Task {
 protected:
  RowTask(const Binder& binder, std::span<const Place> places, int count)
      : result_(binder.origin(places[0])), input_(binder.origin(places[1])) {
    Order outer = order_of(places[0]);
    std::erase_if(outer, [&](int axis) { return axis >= places[0].rank() - count; });
    for (const plan::Axis& axis : std::span(places[0].axes).last(count)) length_ *= binder.size(axis.size);
    groups_.outer = merged(binder.nest(places.first(2), outer));
    groups_.rows = take_innermost(groups_.outer);
    groups_.block_rows = std::clamp(cached_elements / length_, int64_t{1}, Rows::max_count);
  }

  template <class Kernel>
  void for_each_group(const Frame& frame, const Kernel& kernel) const {
    const auto cycles = static_cast<double>(groups_[0].rows * (30 + length_));
    frame.share(groups_.count(), cycles, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t index = begin; index < end; ++index) {
        const Block group = groups_[index];
        kernel(Rows{frame.address<float>(input_) + group.offsets[1], groups_.rows.strides[1],
                    frame.address<float>(result_) + group.offsets[0], groups_.rows.strides[0], group.rows, length_});
      }
    });
  }

 private:
  static constexpr int64_t cached_elements = 2048;

  Origin result_;
  Origin input_;
  Blocks groups_;
  int64_t length_ = 1;
};

class SoftmaxTask final : public RowTask {
 public:
  SoftmaxTask(const Binder& binder, std::span<const Place> places)
      : RowTask(binder, places, 1), kernels_(binder.kernels) {}

  void run(const Frame& frame) override { for_each_group(frame, kernels_.softmax); }

 private:
  const Kernels& kernels_;
};

class NormalizationTask final : public RowTask {
 public:
  NormalizationTask(const Binder& binder, std::span<const Place> places, int count, double epsilon)
      : RowTask(binder, places, count),
        kernels_(binder.kernels),
        scale_(binder.origin(places[2])),
        bias_(binder.origin(places[3])),
        epsilon_(epsilon) {}

  void run(const Frame& frame) override {
    for_each_group(frame, [&](const Rows& rows) {
      kernels_.normalize(rows, frame.address<float>(scale_), frame.address<float>(bias_), epsilon_);
    });
  }

 private:
  const Kernels& kernels_;
  Origin scale_;
  Origin bias_;
  double epsilon_;
};

}  // namespace

Step softmax_step(const Place& result, const Place& input) {
  return make_step<SoftmaxTask, Cut::rows>("softmax", {result, input});
}

Step normalization_step(const Place& result, const Place& input, const Place& scale, const Place& bias, int count,
                        double epsilon) {
  return make_step<NormalizationTask>("normalization", {result, input, scale, bias}, count, epsilon);
}

}  // namespace weft::cpu
