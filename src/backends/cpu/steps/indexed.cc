#include <algorithm>

#include "backends/cpu/steps/primitives.h"

namespace weft::cpu {
namespace {

// An axis of the indexed tensor that an index operand addresses.
struct IndexedAxis {
  int operand = 0;
  ir::Dim size{};
  ir::Dim stride{};
};

// The tensors of the nest. `listed` is a gather's result or a scatter's updates, and the indices come last.
struct Roles {
  int listed = 0;
  int indexed = 1;
};
constexpr int first_index = 2;

// Walks the nest in batches of picks. A pick is a run of elements that share their indices and are contiguous.
class IndexedTask : public Task {
 public:
  size_t scratch_bytes() const override { return max_picks * sizeof(int64_t); }

 protected:
  static constexpr int64_t max_picks = 1024;

  IndexedTask(const Binder& binder, std::span<const Place> places, const Order& order, Roles roles,
              const std::vector<IndexedAxis>& axes)
      : roles_(roles), listed_(binder.origin(places[roles.listed])), indexed_(binder.origin(places[roles.indexed])) {
    for (const auto& [operand, size, stride] : axes) {
      const Place& place = places[first_index + operand];
      indices_.push_back({binder.kernels.locate(place.type), binder.origin(place), first_index + operand,
                          binder.size(size), binder.size(stride)});
    }
    batches_.outer = merged(binder.nest(places, order));
    if (!batches_.outer.empty() && batches_.outer.back().strides == Offsets{1, 1}) {
      run_length_ = take_innermost(batches_.outer).size;
    }
    batches_.columns = take_innermost(batches_.outer);
    batches_.block_columns = std::clamp(16 * max_picks / std::max(run_length_, int64_t{1}), int64_t{1}, max_picks);
  }

  int64_t batches() const { return run_length_ == 0 ? 0 : batches_.count(); }
  double batch_cycles() const { return static_cast<double>(batches_[0].columns * (6 + run_length_)) / 2; }

  template <class Move>
  void for_each_batch(const Frame& frame, int64_t begin, int64_t end, std::byte* scratch, const Move& move) const {
    auto* offsets = reinterpret_cast<int64_t*>(scratch);
    const int64_t width = listed_.element_size;
    Block located{.columns = 0};
    for (int64_t index = begin; index < end; ++index) {
      const Block batch = batches_[index];
      const bool has_same_indices =
          std::equal(batch.offsets.begin() + first_index, batch.offsets.end(), located.offsets.begin() + first_index);
      if (!has_same_indices || batch.columns != located.columns) locate(frame, located = batch, offsets);
      move(Picks{frame.address(indexed_) + batch.offsets[roles_.indexed] * width, offsets,
                 frame.address(listed_) + batch.offsets[roles_.listed] * width, batches_.columns.strides[roles_.listed],
                 batch.columns, run_length_});
    }
  }

 private:
  struct Index {
    LocateKernel kernel;
    Origin origin;
    int tensor;
    int64_t size;
    int64_t stride;
  };

  void locate(const Frame& frame, const Block& batch, int64_t* offsets) const {
    const Offsets& strides = batches_.columns.strides;
    for (const auto& [kernel, origin, tensor, size, stride] : indices_) {
      const bool is_first = &origin == &indices_.front().origin;
      kernel({frame.address(origin) + batch.offsets[tensor] * origin.element_size, strides[tensor], size, stride},
             is_first ? &strides[roles_.indexed] : nullptr, offsets, batch.columns);
    }
  }

  Roles roles_;
  Origin listed_;
  Origin indexed_;
  std::vector<Index> indices_;
  Blocks batches_;
  int64_t run_length_ = 1;
};

class GatherTask final : public IndexedTask {
 public:
  GatherTask(const Binder& binder, std::span<const Place> places, const std::vector<IndexedAxis>& axes)
      : IndexedTask(binder, places, order_of(places[0]), {.listed = 0, .indexed = 1}, axes),
        kernel_(binder.kernels.gather(element_size(places[0].type))) {}

  void run(const Frame& frame) override {
    frame.share(batches(), batch_cycles(), [&](int64_t begin, int64_t end, std::byte* scratch) {
      for_each_batch(frame, begin, end, scratch, kernel_);
    });
  }

 private:
  PickKernel kernel_;
};

// On one thread, since the last of several updates to one element must win.
class ScatterTask final : public IndexedTask {
 public:
  ScatterTask(const Binder& binder, std::span<const Place> places, const std::vector<IndexedAxis>& axes,
              std::optional<ir::Combiner> combiner)
      : IndexedTask(binder, places, plan::row_major(places[0].rank()), {.listed = 1, .indexed = 0}, axes),
        storage_(places[0].storage),
        width_(static_cast<int64_t>(element_size(places[0].type))),
        kernel_(binder.kernels.scatter(width_)),
        combine_(combiner ? binder.kernels.element(scalar_op(*combiner), places[0].type) : nullptr) {}

  void run(const Frame& frame) override {
    for_each_batch(frame, 0, batches(), frame.scratch, [&](const Picks& picks) {
      for (int64_t pick = 0; pick < picks.count && frame.before_update != nullptr; ++pick)
        (*frame.before_update)(storage_, picks.indexed + picks.offsets[pick] * width_, picks.run_length * width_);
      if (combine_ == nullptr) return kernel_(picks);
      for (int64_t pick = 0; pick < picks.count; ++pick) {
        std::byte* target = picks.indexed + picks.offsets[pick] * width_;
        const std::array<Stream, 2> arguments{{{target}, {picks.listed + pick * picks.listed_stride * width_}}};
        combine_(arguments.data(), target, picks.run_length);
      }
    });
  }

 private:
  int storage_;
  int64_t width_;
  PickKernel kernel_;
  ElementKernel combine_;
};

std::vector<IndexedAxis> indexed_axes(const Place& tensor, const std::vector<ir::AxisSource>& address) {
  std::vector<IndexedAxis> axes;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (address[axis].kind != ir::AxisSource::Kind::indices) continue;
    axes.push_back({address[axis].number, tensor.axes[axis].size, tensor.axes[axis].stride});
  }
  // An address of loops alone is served by an index that moves nothing.
  if (axes.empty()) axes.push_back({0, 1, 0});
  return axes;
}

std::vector<Place> joined(const Place& first, const Place& second, const std::vector<Place>& indices) {
  std::vector<Place> places{first, second};
  places.insert(places.end(), indices.begin(), indices.end());
  return places;
}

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

Place addressed_by_loops(const Place& tensor, const std::vector<ir::AxisSource>& address, const ir::Shape& loops) {
  ir::IndexMap map;
  for (const auto [kind, number] : address) {
    map.push_back(kind == ir::AxisSource::Kind::loop ? ir::loop(number) : ir::fixed_index(0));
  }
  return view_of(tensor, map, loops);
}

Step gather_step(const Place& result, const Place& source, const std::vector<Place>& indices,
                 const std::vector<ir::AxisSource>& address) {
  Step step =
      make_step<GatherTask>("gather", joined(result, addressed_by_loops(source, address, result.shape()), indices),
                            indexed_axes(source, address));
  step.needs_alignment = false;
  return step;
}

Step scatter_step(const Place& target, const Place& updates, const std::vector<Place>& indices,
                  const ir::Scatter& scatter) {
  Step step = make_step<ScatterTask>(
      "scatter", joined(addressed_by_loops(target, scatter.address, updates.shape()), updates, indices),
      indexed_axes(target, scatter.address), scatter.combiner);
  step.effect = Effect::updates;
  return step;
}

Step interpolation_step(const Place& result, const Place& source, int axis, const Place& below, const Place& above,
                        const Place& weights) {
  return make_step<InterpolationTask>("interpolation", {result, source, below, above, weights}, axis);
}

}  // namespace weft::cpu
