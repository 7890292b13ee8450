#include "backends/cpu/steps/chain.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/steps/contraction.h"
#include "backends/cpu/steps/copy.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// Each place of each link gets a storage of its own, whose address moves from block to block.
//
// Rows are counted as the links between the products count them. To a product, a group of heads that share its right
// operand may be the rows of one matrix.
class ChainTask final : public Task {
 public:
  ChainTask(const Binder& binder, const std::vector<Step>& links) : row_axis_(links[0].places[0].rank() - 2) {
    const std::vector<plan::Axis>& axes = links[1].places[0].axes;
    for (const plan::Axis& axis : std::span(axes).first(row_axis_)) matrices_.push_back(binder.size(axis.size));
    rows_ = binder.size(axes[row_axis_].size);
    length_ = binder.size(links[0].places[0].axes.back().size);
    // The other operand of each product is read again for each block, which these many rows repay.
    const int64_t most = std::clamp(cached_elements / std::max(length_, int64_t{1}), int64_t{96}, int64_t{256});
    block_rows_ = divide_up(rows_, divide_up(rows_, most));
    blocks_ = divide_up(rows_, block_rows_);
    const auto group_of = [&](const Step& link) {
      return row_axis_ == 0 ? 1
                            : binder.size(axes[head_axis()].size) / binder.size(link.places[0].axes[head_axis()].size);
    };
    // Short heads go through together, so that decoding reads the keys that they share only once.
    if (const int64_t group = std::gcd(group_of(links.front()), group_of(links.back())); group * rows_ <= most) {
      block_heads_ = group;
    }
    for (const int64_t size : matrices_) matrix_count_ *= size;
    matrix_count_ /= block_heads_;

    for (size_t link = 0; link < links.size(); ++link) {
      const Step& step = links[link];
      const auto is_between = [&](const Place& place) {
        return (link > 0 && place.storage == links[link - 1].places[0].storage) ||
               (link + 1 < links.size() && &place == step.places.data());
      };
      const int64_t group = group_of(step);
      std::vector<Place> places;
      places.reserve(step.places.size());
      for (const Place& place : step.places) places.push_back(take_over(binder, place, is_between(place), group));
      if (step.is_matrix_product && blocks_ >= 3) stage(binder, places[rhs_tensor]);
      if (length_ == 0 && link + 1 < links.size()) continue;
      full_.push_back(bind_block(binder, step, places, block_rows_ * (group > 1 ? block_heads_ : 1)));
      if (rows_ % block_rows_ != 0) last_.push_back(bind_block(binder, step, places, rows_ % block_rows_));
    }
  }

  size_t scratch_bytes() const override { return table_bytes() + buffer_bytes() + staged_bytes_ + link_scratch_bytes_; }

  double operations() const override {
    double total = 0;
    for (const std::unique_ptr<Task>& task : full_) total += task->operations();
    return total * static_cast<double>(matrix_count_ * rows_) / static_cast<double>(block_rows_);
  }

  void run(const Frame& frame) override {
    const int64_t items = matrix_count_ * blocks_;
    const double cycles = operations() / static_cast<double>(items) / 8 + static_cast<double>(block_elements());
    frame.share(items, cycles, [&](int64_t begin, int64_t end, std::byte* scratch) {
      const std::span addresses(reinterpret_cast<std::byte**>(scratch), tensors_.size());
      std::byte* buffer = scratch + table_bytes();
      std::byte* staged = buffer + buffer_bytes();
      const Frame inner{addresses, nullptr, staged + staged_bytes_, link_scratch_bytes_, frame.flushes_subnormals};
      for (int64_t item = begin; item < end; ++item) {
        for (size_t number = 0; number < tensors_.size(); ++number) {
          addresses[number] = tensors_[number].is_between ? buffer : address_of(frame, number, item);
        }
        for (const auto& [tensor, offset, copy] : staged_) {
          if (item == begin || item % blocks_ == 0) copy(staged + offset, addresses[tensor]);
          addresses[tensor] = staged + offset;
        }
        const bool is_short = item % blocks_ + 1 == blocks_ && !last_.empty();
        for (const std::unique_ptr<Task>& task : is_short ? last_ : full_) task->run(inner);
      }
    });
  }

 private:
  struct Tensor {
    Origin origin;
    bool is_between;  // Two links. All such tensors take turns in one buffer.
    int64_t group;    // The heads in each of its matrices.
  };

  // A product's right operand, which all the blocks of a matrix read from one dense copy.
  struct Staged {
    int tensor;
    size_t offset;
    Copier copy;
  };

  static constexpr int64_t cached_elements = 64 << 10;

  int head_axis() const { return row_axis_ - 1; }
  int64_t block_elements() const { return block_heads_ * block_rows_ * length_; }
  size_t table_bytes() const { return round_up(tensors_.size() * sizeof(std::byte*), Memory::alignment); }
  size_t buffer_bytes() const { return round_up(block_elements() * sizeof(float), Memory::alignment); }

  // The place within one block's heads.
  Place take_over(const Binder& binder, Place place, bool is_between, int64_t group) {
    if (place.storage != Place::positions) {
      tensors_.push_back({binder.origin(place), is_between, group});
      for (int axis = 0; axis <= row_axis_; ++axis) strides_.push_back(binder.size(place.axes[axis].stride));
      place.storage = static_cast<int>(tensors_.size()) - 1;
      place.offset = 0;
    }
    if (place.axes.empty()) return place;
    const bool keeps_heads = block_heads_ > 1 && group == 1;
    std::fill_n(place.axes.begin(), keeps_heads ? head_axis() : row_axis_, plan::Axis{});
    if (keeps_heads) place.axes[head_axis()].size = block_heads_;
    if (keeps_heads && is_between) place.axes[head_axis()].stride = rows_ * length_;
    if (is_between) place.axes[row_axis_].stride = length_;
    return place;
  }

  void stage(const Binder& binder, Place& weights) {
    if (weights.rank() < row_axis_ + 3 || !same(weights.axes[row_axis_].stride, 0) ||
        !std::ranges::all_of(std::span(weights.axes).subspan(row_axis_ + 3), &plan::Axis::is_single)) {
      return;
    }
    const Nest loops = binder.nest({&weights, 1}, std::array{row_axis_ + 2, row_axis_ + 1});
    const Loop& depth = loops[0];
    const Loop& columns = loops[1];
    if (depth.size < 2 || columns.size < 16) return;
    // An odd number of lines keeps long rows from competing for a few sets of the cache.
    const int64_t pitch = columns.size > 64 ? (divide_up(columns.size, 16) | 1) * 16 : columns.size;
    const Nest copying{{depth.size, {pitch, depth.strides[0]}}, {columns.size, {1, columns.strides[0]}}};
    staged_.push_back({weights.storage, staged_bytes_, Copier(binder.kernels, copying, sizeof(float))});
    staged_bytes_ += round_up(depth.size * pitch * sizeof(float), Memory::alignment);
    weights.axes[row_axis_ + 1].stride = 1;
    weights.axes[row_axis_ + 2].stride = pitch;
  }

  std::unique_ptr<Task> bind_block(const Binder& binder, const Step& step, std::span<Place> places, int64_t rows) {
    for (Place& place : places) {
      if (!place.axes.empty()) place.axes[row_axis_].size = rows;
    }
    std::unique_ptr<Task> task = step.bind({binder.kernels, binder.sizes, 1}, places);
    link_scratch_bytes_ = std::max<size_t>(link_scratch_bytes_, task->scratch_bytes());
    return task;
  }

  std::byte* address_of(const Frame& frame, size_t number, int64_t item) const {
    const Tensor& tensor = tensors_[number];
    const int64_t* strides = &strides_[number * (row_axis_ + 1)];
    int64_t offset = item % blocks_ * block_rows_ * strides[row_axis_];
    int64_t matrix = item / blocks_ * block_heads_;
    for (int axis = row_axis_; axis-- > 0; matrix /= matrices_[axis]) {
      const int64_t index = matrix % matrices_[axis];
      const int64_t group = axis == head_axis() ? tensor.group : 1;
      offset += index / group * strides[axis] + index % group * rows_ * strides[row_axis_];
    }
    return frame.address(tensor.origin) + offset * tensor.origin.element_size;
  }

  int row_axis_;
  std::vector<int64_t> matrices_;  // The sizes of the axes before it.
  int64_t matrix_count_ = 1;       // The heads of a block count as one.
  int64_t rows_ = 0;
  int64_t length_ = 0;  // Of a row between links.
  int64_t block_rows_ = 0;
  int64_t block_heads_ = 1;  // More only if a block has all their rows.
  int64_t blocks_ = 0;

  std::vector<Tensor> tensors_;
  std::vector<int64_t> strides_;  // Of each tensor in turn, along the axes that are cut.
  std::vector<std::unique_ptr<Task>> full_;
  std::vector<std::unique_ptr<Task>> last_;  // For a shorter last block.
  std::vector<Staged> staged_;
  size_t staged_bytes_ = 0;
  size_t link_scratch_bytes_ = 0;
};

// Positions are not in memory, so moving an address cannot move them.
bool can_be_cut(const Step& step, int leading) {
  return step.cut == Cut::rows && step.places[0].rank() == leading + 1 &&
         std::ranges::all_of(step.places, [&](const Place& place) {
           const auto is_fixed = [](const plan::Axis& axis) { return same(axis.stride, 0); };
           return place.storage != Place::positions || place.axes.empty() ||
                  std::ranges::all_of(std::span(place.axes).first(leading), is_fixed);
         });
}

bool is_like(const plan::Axis& a, const plan::Axis& b) { return same(a.size, b.size) && same(a.stride, b.stride); }

// Whether the last two axes of `grouped` are the heads and rows of `apart`, with each group of heads as one matrix.
bool joins_heads(std::span<const plan::Axis> grouped, std::span<const plan::Axis> apart) {
  if (apart.size() < 2 || !std::equal(apart.begin(), apart.end() - 2, grouped.begin(), is_like)) return false;
  const plan::Axis& groups = grouped.end()[-2];
  const plan::Axis& all_rows = grouped.back();
  const plan::Axis& heads = apart.end()[-2];
  const plan::Axis& rows = apart.back();
  if (!groups.size.is_static() || !heads.size.is_static() || groups.size.example() == 0) return false;
  const int64_t group = heads.size.example() / groups.size.example();
  const auto steps_by = [&](const plan::Axis& axis, ir::Dim count) {
    return axis.is_single() || same(axis.stride, count * all_rows.stride);
  };
  return group > 1 && same(heads.size, group * groups.size) && same(all_rows.size, group * rows.size) &&
         steps_by(rows, 1) && steps_by(heads, rows.size) && steps_by(groups, all_rows.size);
}

}  // namespace

bool reads_row_by_row(const Step& writer, const Step& reader) {
  const Place& written = writer.places[0];
  const int leading = written.rank() - 1;
  if (leading < 1 || written.type != float32 || !same(written.axes.back().stride, 1)) return false;
  if (!can_be_cut(writer, leading) || !can_be_cut(reader, leading)) return false;
  const auto has_same_rows = [&](const Place& read) {
    const std::span from = std::span(written.axes).first(leading);
    const std::span to = std::span(read.axes).first(leading);
    if (std::ranges::equal(from, to, is_like)) return true;
    if (writer.is_matrix_product == reader.is_matrix_product) return false;
    return writer.is_matrix_product ? joins_heads(from, to) : joins_heads(to, from);
  };
  return std::ranges::all_of(reader.places, [&](const Place& read) {
    if (read.storage != written.storage) return true;
    std::vector<plan::Axis> within(read.axes.begin() + leading, read.axes.end());
    std::erase_if(within, [](const plan::Axis& axis) { return same(axis.stride, 0); });
    return read.type == float32 && same(read.offset, written.offset) && within.size() == 1 &&
           is_like(within[0], written.axes.back()) && has_same_rows(read);
  });
}

Step chain_step(std::vector<Step> links) {
  Step chain{.kernel = "attention", .places = {links.back().places[0]}, .bind = {}, .label = links[1].label};
  chain.flushes_subnormals = std::ranges::all_of(links, &Step::flushes_subnormals);
  int between = Place::positions;
  for (const Step& link : links) {
    for (const Place& place : std::span(link.places).subspan(1)) {
      if (place.storage != between) chain.places.push_back(place);
    }
    between = link.places[0].storage;
  }
  chain.bind = [links = std::move(links)](const Binder& binder, std::span<const Place>) -> std::unique_ptr<Task> {
    return std::make_unique<ChainTask>(binder, links);
  };
  return chain;
}

}  // namespace weft::cpu
