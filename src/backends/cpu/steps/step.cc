#include "backends/cpu/steps/step.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace weft::cpu {

// A thread's part must be worth the trip to it. Several pieces each let a fast thread make up for a slow one.
int64_t Frame::pieces_for(int64_t count, double cycles) const {
  constexpr double least_cycles = 1000;
  constexpr double piece_cycles = 8000;
  constexpr double most_turns = 16;
  const double total = static_cast<double>(count) * cycles;
  const double turns = std::clamp(std::floor(total / threads() / piece_cycles), 1.0, most_turns);
  return std::min(count, static_cast<int64_t>(std::min(turns * threads(), total / least_cycles)));
}

void Frame::share_pieces(int64_t count, int64_t pieces, Work work) const {
  pool->for_each(pieces, [=, first = scratch, bytes = scratch_bytes](int64_t piece, int thread) {
    work(count * piece / pieces, count * (piece + 1) / pieces, first + thread * bytes);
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
