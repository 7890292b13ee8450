#include "backends/cpu/steps/copy.h"

#include <algorithm>

namespace weft::cpu {
namespace {

constexpr int64_t block_capacity = 16384;

class CopyTask final : public Task {
 public:
  CopyTask(const Binder& binder, std::span<const Place> places)
      : to_(binder.origin(places[0])),
        from_(binder.origin(places[1])),
        copier_(binder.kernels, binder.nest(places, order_of(places[0])), to_.element_size),
        has_equal_strides_(std::ranges::equal(places[0].axes, places[1].axes, [&](const auto& to, const auto& from) {
          return binder.size(to.stride) == binder.size(from.stride);
        })) {}

  void run(const Frame& frame) override {
    if (has_equal_strides_ && frame.address(to_) == frame.address(from_)) return;
    frame.share(copier_.blocks(), static_cast<double>(copier_.block_bytes()) / 8,
                [&](int64_t begin, int64_t end, std::byte*) {
                  copier_.copy_blocks(frame.address(to_), frame.address(from_), begin, end);
                });
  }

 private:
  Origin to_;
  Origin from_;
  Copier copier_;
  bool has_equal_strides_;
};

}  // namespace

Copier::Copier(const Kernels& kernels, const Nest& nest, int64_t element_size)
    : kernel_(kernels.copy(element_size)),
      blocks_(cut_into_blocks(nest, block_capacity)),
      count_(blocks_.count()),
      element_size_(element_size) {}

int64_t Copier::block_bytes() const {
  return std::min(blocks_.block_rows, blocks_.rows.size) * blocks_.block_columns * element_size_;
}

void Copier::copy_blocks(std::byte* to, const std::byte* from, int64_t begin, int64_t end) const {
  const Offsets& rows = blocks_.rows.strides;
  const Offsets& columns = blocks_.columns.strides;
  blocks_.for_each(begin, end, [&](const Block& block) {
    kernel_({from + block.offsets[1] * element_size_, rows[1], columns[1]},
            {to + block.offsets[0] * element_size_, rows[0], columns[0]}, block.rows, block.columns);
  });
}

Step copy_step(const Place& to, const Place& from) {
  Step step = make_step<CopyTask, Cut::bands>("copy", {to, from});
  step.needs_alignment = false;
  step.effect = Effect::copies;
  return step;
}

}  // namespace weft::cpu
