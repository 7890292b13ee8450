#include "backends/cpu/steps/recurrence.h"

#include <algorithm>

#include "base/budget.h"
#include "base/format.h"

namespace weft::cpu {
namespace {

using enum RolledRecurrence::Operand;

class RecurrenceTask final : public Task {
 public:
  RecurrenceTask(const Binder& binder, std::span<const Place> places, const RolledRecurrence& op)
      : kernels_(binder.kernels),
        op_(op),
        recall_(op.recall->instantiate()),
        recall_after_reset_(op.recall_after_reset ? op.recall_after_reset->instantiate() : nullptr),
        origins_(places.size() - 1),
        inputs_(1 + origins_.size() - weights) {
    resize(binder, places);
  }

  bool resize(const Binder& binder, std::span<const Place> places) override {
    result_ = binder.origin(places[0]);
    std::ranges::transform(places.subspan(1), origins_.begin(),
                           [&](const Place& place) { return binder.origin(place); });
    binder.read_axis(places[1 + given], 0, 0, time_);
    check_limit(&Limits::loop_steps, time_.size);
    const int64_t earlier_batch = batch_.size;
    binder.read_axis(places[1 + given], 1, 0, batch_);
    length_ = binder.size(places[0].axes[2].size);
    width_ = binder.size(places[1 + given].axes[2].size);
    if (batch_.size == earlier_batch && !matmuls_.empty()) return true;

    recalled_.reserve(batch_.size * width_ * sizeof(float));
    const ir::Sizes static_sizes;
    matmuls_.clear();
    for (Instance* matmul : {recall_.get(), recall_after_reset_.get()}) {
      if (matmul == nullptr) continue;
      matmul->bind(binder.sizes != nullptr ? binder.sizes->sizes : static_sizes);
      matmuls_ += matmul->describe();
    }
    return true;
  }

  void run(const Frame& frame) override {
    const int64_t state_size = batch_.size * length_;
    float* const sequence = frame.address<float>(result_);
    float* const hiddens = sequence + time_.size * state_size;
    float* const cells = is_lstm() ? hiddens + state_size : nullptr;
    std::copy_n(frame.address<float>(origins_[hidden]), state_size, hiddens);
    if (is_lstm()) std::copy_n(frame.address<float>(origins_[cell]), state_size, cells);
    for (size_t index = 1; index < inputs_.size(); ++index)
      inputs_[index] = frame.address(origins_[weights + index - 1]);
    const int64_t* const ends = frame.address<int64_t>(origins_[lengths]);
    const int64_t steps = ends != nullptr && batch_.size > 0
                              ? std::clamp<int64_t>(*std::max_element(ends, ends + batch_.size), 0, time_.size)
                              : time_.size;
    std::fill(sequence + steps * state_size, hiddens, 0.0F);

    const int64_t recalled_width = recall_after_reset_ ? width_ - length_ : width_;
    float* const after_reset = recall_after_reset_ ? recalled_.as<float>() + batch_.size * recalled_width : nullptr;
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t time = op_.is_backward ? steps - 1 - step : step;
      float* const output = sequence + time * state_size;
      const auto open_gates = [&](void (*kernel)(const Gates&)) {
        frame.share(batch_.size, static_cast<double>(length_) * 4, [&](int64_t begin, int64_t end, std::byte*) {
          for (int64_t row = begin; row < end; ++row) {
            const int64_t at = row * length_;
            if (ends != nullptr && time >= ends[row]) {
              std::fill_n(output + at, length_, 0.0F);
              continue;
            }
            kernel({frame.address<float>(origins_[given]) + time * time_.strides[0] + row * batch_.strides[0],
                    recalled_.as<float>() + row * recalled_width, after_reset != nullptr ? after_reset + at : nullptr,
                    starts(), length_, hiddens + at, cells != nullptr ? cells + at : nullptr, output + at});
          }
        });
      };
      multiply(*recall_, hiddens, recalled_.as<float>());
      if (recall_after_reset_) {
        open_gates(kernels_.gru_reset);
        multiply(*recall_after_reset_, output, after_reset);
      }
      open_gates(is_lstm() ? kernels_.lstm_gates : kernels_.gru_gates);
    }
  }

  double operations() const override { return 2.0 * time_.size * batch_.size * length_ * width_; }
  std::string describe() const override {
    std::string text = matmuls_.substr(0, matmuls_.size() - 1);
    std::ranges::replace(text, '\n', ';');
    return format("{} steps of {{{}}}", time_.size, text);
  }

 private:
  bool is_lstm() const { return origins_[cell].storage != Place::positions; }
  std::array<int64_t, 4> starts() const {
    const auto [a, b, c, d] = op_.gate_order;
    return {a * length_, b * length_, c * length_, d * length_};
  }

  void multiply(Instance& matmul, const float* state, void* product) {
    inputs_[0] = state;
    matmul.run({inputs_, {&product, 1}});
  }

  const Kernels& kernels_;
  RolledRecurrence op_;
  std::unique_ptr<Instance> recall_;
  std::unique_ptr<Instance> recall_after_reset_;
  std::string matmuls_;  // As they describe themselves.
  Origin result_;
  std::vector<Origin> origins_;  // Of the operands.
  Loop time_;                    // Each with the stride of `given`.
  Loop batch_;
  int64_t length_ = 0;  // Of a state.
  int64_t width_ = 0;   // Of all gates.
  Memory recalled_;
  std::vector<const void*> inputs_;
};

std::vector<ir::TensorType> infer(const void*, ir::Operands in) {
  return {{float32, {in[given].size(0) + (in[cell] ? 2 : 1), in[hidden].size(0), in[hidden].size(1)}}};
}

}  // namespace

constinit const ir::Definition RolledRecurrence::definition{"rolled_recurrence", infer, nullptr,
                                                            [](const void*) { return std::string(); }};

Step recurrence_step(std::vector<Place> places, const RolledRecurrence& op) {
  const bool is_lstm = places[1 + cell].storage != Place::positions;
  return make_step<RecurrenceTask>(is_lstm ? "lstm" : "gru", std::move(places), op);
}

}  // namespace weft::cpu
