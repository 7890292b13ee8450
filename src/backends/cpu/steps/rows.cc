#include "backends/cpu/steps/rows.h"

namespace weft::cpu {
namespace {

class RowTask : public Task {
 protected:
  RowTask(const Binder& binder, std::span<const Place> places, int count)
      : result_(binder.origin(places[0])), input_(binder.origin(places[1])) {
    Order outer = order_of(places[0]);
    std::erase_if(outer, [&](int axis) { return axis >= places[0].rank() - count; });
    rows_ = merged(binder.nest(places.first(2), outer));
    for (const plan::Axis& axis : std::span(places[0].axes).last(count)) length_ *= binder.size(axis.size);
  }

  // Calls body(input, output, length).
  template <class Body>
  void for_each_row(const Frame& frame, const Body& body) const {
    frame.share(iterations(rows_), 50 + static_cast<double>(length_), [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t row = begin; row < end; ++row) {
        const Offsets offsets = offsets_at(rows_, row);
        body(frame.address<float>(input_) + offsets[1], frame.address<float>(result_) + offsets[0], length_);
      }
    });
  }

 private:
  Origin result_;
  Origin input_;
  Nest rows_;
  int64_t length_ = 1;
};

class SoftmaxTask final : public RowTask {
 public:
  SoftmaxTask(const Binder& binder, std::span<const Place> places)
      : RowTask(binder, places, 1), kernels_(binder.kernels) {}

  void run(const Frame& frame) override { for_each_row(frame, kernels_.softmax); }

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
    for_each_row(frame, [&](const float* input, float* output, int64_t length) {
      kernels_.normalize(input, frame.address<float>(scale_), frame.address<float>(bias_), epsilon_, output, length);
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
  return make_step<SoftmaxTask>("softmax", {result, input});
}

Step normalization_step(const Place& result, const Place& input, const Place& scale, const Place& bias, int count,
                        double epsilon) {
  return make_step<NormalizationTask>("normalization", {result, input, scale, bias}, count, epsilon);
}

}  // namespace weft::cpu
