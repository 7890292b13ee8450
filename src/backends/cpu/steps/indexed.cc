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
    // An index that is the same throughout a batch only moves its start. Some index must give the offsets.
    const auto repeats = [&](const Index& index) { return batches_.columns.strides[index.tensor] == 0; };
    std::ranges::partition(indices_, std::not_fn(repeats));
    varying_ = std::max<size_t>(indices_.size() - std::ranges::count_if(indices_, repeats), 1);
  }

  int64_t batches() const { return run_length_ == 0 ? 0 : batches_.count(); }
  double batch_cycles() const { return static_cast<double>(batches_[0].columns * (6 + run_length_)) / 2; }

  template <class Move>
  void for_each_batch(const Frame& frame, int64_t begin, int64_t end, std::byte* scratch, const Move& move) const {
    auto* offsets = reinterpret_cast<int64_t*>(scratch);
    const int64_t width = listed_.element_size;
    const std::span<const Index> varying = std::span(indices_).first(varying_);
    Block located{.columns = 0};
    batches_.for_each(begin, end, [&](const Block& batch) {
      const auto is_located = [&](const Index& index) {
        return batch.offsets[index.tensor] == located.offsets[index.tensor];
      };
      if (batch.columns != located.columns || !std::ranges::all_of(varying, is_located)) {
        located = batch;
        const int64_t* ramp = &batches_.columns.strides[roles_.indexed];
        for (const Index& index : varying)
          locate(frame, index, batch, std::exchange(ramp, nullptr), {offsets, static_cast<size_t>(batch.columns)});
      }
      int64_t start = batch.offsets[roles_.indexed];
      for (const Index& index : std::span(indices_).subspan(varying_))
        locate(frame, index, batch, nullptr, {&start, 1});
      move(Picks{frame.address(indexed_) + start * width, offsets,
                 frame.address(listed_) + batch.offsets[roles_.listed] * width, batches_.columns.strides[roles_.listed],
                 batch.columns, run_length_});
    });
  }

 private:
  struct Index {
    LocateKernel kernel;
    Origin origin;
    int tensor;
    int64_t size;
    int64_t stride;
  };

  void locate(const Frame& frame, const Index& index, const Block& batch, const int64_t* ramp,
              std::span<int64_t> offsets) const {
    const auto& [kernel, origin, tensor, size, stride] = index;
    kernel({frame.address(origin) + batch.offsets[tensor] * origin.element_size, batches_.columns.strides[tensor], size,
            stride},
           ramp, offsets.data(), std::ssize(offsets));
  }

  Roles roles_;
  Origin listed_;
  Origin indexed_;
  std::vector<Index> indices_;
  size_t varying_ = 1;  // How many of those, from the first on, differ from pick to pick.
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

}  // namespace weft::cpu
