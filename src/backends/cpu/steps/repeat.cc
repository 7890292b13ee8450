#include "backends/cpu/steps/repeat.h"

#include <algorithm>

namespace weft::cpu {
namespace {

// Each axis is a loop over the source, and inside it one over the copies. The kernel takes the innermost four. In a
// channels-last image its rows are then pixels, and the outer loops repeat the image's rows.
class RepeatTask final : public Task {
 public:
  RepeatTask(const Binder& binder, std::span<const Place> places)
      : result_(binder.origin(places[0])),
        source_(binder.origin(places[1])),
        kernel_(binder.kernels.repeat(result_.element_size)) {
    Nest nest;
    for (const int axis : order_of(places[0])) {
      const int64_t size = binder.size(places[1].axes[axis].size);
      const int64_t factor = binder.size(places[0].axes[axis].size) / size;
      const int64_t stride = binder.size(places[0].axes[axis].stride);
      nest.push_back({size, {factor * stride, binder.size(places[1].axes[axis].stride)}});
      nest.push_back({factor, {stride, 0}});
    }
    blocks_.outer = merged(nest);
    // A loop of the kernel's is left single if the next has other strides than it needs.
    const auto take_if = [&](const auto& suits) {
      return !blocks_.outer.empty() && suits(blocks_.outer.back().strides) ? take_innermost(blocks_.outer) : Loop();
    };
    across_ = take_if([](const Offsets& strides) { return strides == Offsets{1, 0}; }).size;
    blocks_.columns = take_if([&](const Offsets& strides) { return strides[0] == across_; });
    down_ = take_if([](const Offsets& strides) { return strides[1] == 0; });
    blocks_.rows = take_innermost(blocks_.outer);
    blocks_.block_columns = blocks_.columns.size;
    blocks_.block_rows = divide_up(block_elements, blocks_.columns.size * across_ * down_.size);
  }

  void run(const Frame& frame) override {
    const auto cycles = static_cast<double>(blocks_[0].elements() * across_ * down_.size) / 4;
    frame.share(blocks_.count(), cycles, [&](int64_t begin, int64_t end, std::byte*) {
      blocks_.for_each(begin, end, [&](const Block& block) {
        kernel_({{frame.address(source_) + block.offsets[1] * source_.element_size, blocks_.rows.strides[1],
                  blocks_.columns.strides[1]},
                 frame.address(result_) + block.offsets[0] * result_.element_size,
                 block.rows,
                 block.columns,
                 down_.size,
                 across_,
                 blocks_.rows.strides[0],
                 down_.strides[0]});
      });
    });
  }

 private:
  static constexpr int64_t block_elements = 16 << 10;

  Origin result_;
  Origin source_;
  RepeatKernel kernel_;
  Blocks blocks_;
  int64_t across_ = 1;
  Loop down_;
};

}  // namespace

Step repeat_step(const Place& result, const Place& source) { return make_step<RepeatTask>("repeat", {result, source}); }

}  // namespace weft::cpu
