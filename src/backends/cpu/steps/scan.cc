#include "backends/cpu/steps/primitives.h"

namespace weft::cpu {
namespace {

class ScanTask final : public Task {
 public:
  ScanTask(const Binder& binder, std::span<const Place> places, const ir::Scan& scan)
      : kernel_(binder.kernels.scan(scalar_op(scan.combiner), places[0].type)),
        result_(binder.origin(places[0])),
        input_(binder.origin(places[1])),
        along_(binder.nest(places, std::array{scan.axis})[0]),
        exclusive_(scan.exclusive) {
    identity(scan.combiner, places[0].type).store(identity_.data());
    if (scan.reversed) {
      result_.offset += (along_.size - 1) * along_.strides[0];
      input_.offset += (along_.size - 1) * along_.strides[1];
      along_.strides = advanced({}, along_.strides, -1);
    }
    Order others = order_of(places[0]);
    std::erase(others, scan.axis);
    lines_.outer = merged(binder.nest(places, others));
    lines_.columns = take_innermost(lines_.outer);
    // Lines that lie side by side fill vectors. Others are taken a few at a time, to hide the latency of each.
    const bool are_adjacent = lines_.columns.strides[0] == 1 && lines_.columns.strides[1] == 1;
    lines_.block_columns = are_adjacent ? Kernels::max_scan_lines : 4;
  }

  void run(const Frame& frame) override {
    const auto cycles = static_cast<double>(along_.size * lines_[0].columns);
    frame.share(lines_.count(), cycles, [&](int64_t begin, int64_t end, std::byte*) {
      const Offsets& across = lines_.columns.strides;
      for (int64_t index = begin; index < end; ++index) {
        const Block block = lines_[index];
        kernel_({frame.address(input_) + block.offsets[1] * input_.element_size, along_.strides[1], across[1]},
                {frame.address(result_) + block.offsets[0] * result_.element_size, along_.strides[0], across[0]},
                along_.size, block.columns, identity_.data(), exclusive_);
      }
    });
  }

 private:
  ScanKernel kernel_;
  Origin result_;
  Origin input_;
  Loop along_;
  Blocks lines_;
  alignas(int64_t) std::array<std::byte, sizeof(int64_t)> identity_{};
  bool exclusive_;
};

}  // namespace

Step scan_step(const Place& result, const Place& input, const ir::Scan& scan) {
  return make_step<ScanTask>("scan", {result, input}, scan);
}

}  // namespace weft::cpu
