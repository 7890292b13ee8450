#include "backends/cpu/steps/step.h"

#include <algorithm>

#include "base/error.h"
#include "base/subnormals.h"

namespace weft::cpu {

void Frame::share(int64_t count, double cycles, Work work) const {
  // A piece must be worth the trip to another thread. Many pieces let a fast thread make up for a slow one.
  constexpr double least_cycles = 8000;
  constexpr int64_t pieces_per_thread = 16;
  const int64_t most =
      pool == nullptr || pool->threads() == 1 ? 1 : std::min(count, pool->threads() * pieces_per_thread);
  const auto pieces =
      static_cast<int64_t>(std::min(static_cast<double>(most), static_cast<double>(count) * cycles / least_cycles));
  if (pieces < 2) return work(0, count, scratch);
  pool->for_each(pieces, [&](int64_t piece, int thread) {
    work(count * piece / pieces, count * (piece + 1) / pieces, scratch + thread * scratch_bytes);
  });
}

void Frame::share_sums(int64_t count, double cycles, Work work) const {
  if (!flushes_subnormals) return share(count, cycles, work);
  share(count, cycles, [&](int64_t begin, int64_t end, std::byte* own_scratch) {
    const FlushingSubnormals flushing;
    work(begin, end, own_scratch);
  });
}

Origin Binder::origin(const Place& place) const {
  return {place.storage, size(place.offset), static_cast<int64_t>(element_size(place.type))};
}

Nest Binder::nest(std::span<const Place> places, std::span<const int> axes) const {
  ensure(places.size() <= max_nest_tensors, "a step has few enough tensors");
  Nest nest(axes.size());
  for (size_t loop = 0; loop < axes.size(); ++loop) {
    for (size_t tensor = 0; tensor < places.size(); ++tensor) {
      if (axes[loop] < places[tensor].rank()) read_axis(places[tensor], axes[loop], tensor, nest[loop]);
    }
  }
  return nest;
}

}  // namespace weft::cpu
