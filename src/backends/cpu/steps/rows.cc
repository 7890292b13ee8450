#include "backends/cpu/steps/rows.h"

#include <algorithm>

namespace weft::cpu {
namespace {

class RowTask : public Task {
 protected:
  // `places` all have the result's rows: it, the input, and any others.
  RowTask(const Binder& binder, std::span<const Place> places, int count)
      : result_(binder.origin(places[0])), input_(binder.origin(places[1])) {
    Order outer = order_of(places[0]);
    std::erase_if(outer, [&](int axis) { return axis >= places[0].rank() - count; });
    for (const plan::Axis& axis : std::span(places[0].axes).last(count)) length_ *= binder.size(axis.size);
    groups_.outer = merged(binder.nest(places, outer));
    groups_.rows = take_innermost(groups_.outer);
    groups_.block_rows = std::clamp(cached_elements / length_, int64_t{1}, Rows::max_count);
  }

  const Offsets& row_strides() const { return groups_.rows.strides; }

  // Calls kernel(rows, offsets), with the offset of the first row in each place.
  template <class Kernel>
  void for_each_group(const Frame& frame, const Kernel& kernel) const {
    const auto cycles = static_cast<double>(groups_[0].rows * (30 + length_));
    frame.share(groups_.count(), cycles, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t index = begin; index < end; ++index) {
        const Block group = groups_[index];
        kernel(Rows{frame.address<float>(input_) + group.offsets[1], groups_.rows.strides[1],
                    frame.address<float>(result_) + group.offsets[0], groups_.rows.strides[0], group.rows, length_},
               group.offsets);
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
  SoftmaxTask(const Binder& binder, std::span<const Place> places, bool gives_logarithm)
      : RowTask(binder, places, 1), kernel_(gives_logarithm ? binder.kernels.log_softmax : binder.kernels.softmax) {}

  void run(const Frame& frame) override {
    for_each_group(frame, [&](const Rows& rows, const Offsets&) { kernel_(rows); });
  }

 private:
  void (*kernel_)(const Rows&);
};

class NormalizationTask final : public RowTask {
 public:
  NormalizationTask(const Binder& binder, std::span<const Place> places, int count, double epsilon, bool centres)
      : RowTask(binder, places.first(2), count),
        kernel_(centres ? binder.kernels.layer_norm : binder.kernels.rms_norm),
        scale_(binder.origin(places[2])),
        bias_(binder.origin(places[3])),
        epsilon_(epsilon) {}

  void run(const Frame& frame) override {
    for_each_group(frame, [&](const Rows& rows, const Offsets&) {
      kernel_(rows, frame.address<float>(scale_), frame.address<float>(bias_), epsilon_);
    });
  }

 private:
  NormalizationKernel kernel_;
  Origin scale_;
  Origin bias_;
  double epsilon_;
};

class RopeTask final : public RowTask {
 public:
  RopeTask(const Binder& binder, std::span<const Place> places, const ops::Rope& rope)
      : RowTask(binder, places, 1),
        kernels_(binder.kernels),
        cosines_(binder.origin(places[2])),
        sines_(binder.origin(places[3])),
        pairs_(binder.size(places[2].axes.back().size) / (rope.per_feature ? 2 : 1)),
        rope_(rope) {}

  void run(const Frame& frame) override {
    for_each_group(frame, [&](const Rows& rows, const Offsets& first) {
      kernels_.rope(
          rows, {frame.address<float>(cosines_) + first[2], row_strides()[2], frame.address<float>(sines_) + first[3],
                 row_strides()[3], pairs_, rope_.interleaved, rope_.per_feature});
    });
  }

 private:
  const Kernels& kernels_;
  Origin cosines_;
  Origin sines_;
  int64_t pairs_;
  ops::Rope rope_;
};

}  // namespace

Step softmax_step(const Place& result, const Place& input, bool gives_logarithm) {
  return make_step<SoftmaxTask, Cut::rows>(gives_logarithm ? "log_softmax" : "softmax", {result, input},
                                           gives_logarithm);
}

Step normalization_step(const Place& result, const Place& input, const Place& scale, const Place& bias, int count,
                        double epsilon, bool centres) {
  return make_step<NormalizationTask>(centres ? "normalization" : "rms_norm", {result, input, scale, bias}, count,
                                      epsilon, centres);
}

Step rope_step(const Place& result, const Place& input, const Place& cosines, const Place& sines,
               const ops::Rope& rope) {
  return make_step<RopeTask>("rope", {result, input, cosines, sines}, rope);
}

}  // namespace weft::cpu
