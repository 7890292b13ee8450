#include "backends/gpu/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

constexpr int vec4 = 4;
constexpr int warp = 32;

int power_of_two_above(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, most))));
}

class Scheduler {
 public:
  Scheduler(const Step& step, const Extents& extents, const Traits& traits)
      : step_(step),
        extents_(extents),
        traits_(traits),
        kept_(step.kept_loops()),
        reduced_(step.loops_with(Role::reduced)),
        results_(extents.count(step, kept_)),
        terms_(extents.count(step, reduced_)) {}

  LaunchConfig choose_launch(int64_t largest_storage, bool runs_once) {
    if (results_ == 0 || (terms_ == 0 && step_.kind != Step::Kind::reduce && step_.kind != Step::Kind::matmul))
      return {};
    schedule_.needs_64_bits = std::max(reach(), static_cast<double>(largest_storage)) > traits_.largest_short_index;
    schedule_.is_specialised = !runs_once && static_cast<double>(results_) * terms_ >= traits_.least_specialised_work;
    const int64_t groups = is_tiled() ? schedule_tiles() : schedule_lanes();
    return {schedule_, groups};
  }

 private:
  // The largest number that index arithmetic can give.
  double reach() const {
    auto most = static_cast<double>(std::max(results_, terms_));
    for (const Place* place : step_.places()) {
      double sum = std::abs(static_cast<double>(extents_(place->offset)));
      for (const plan::Axis& axis : place->axes)
        sum += std::abs(static_cast<double>(extents_(axis.stride))) * extents_(axis.size);
      most = std::max(most, sum);
    }
    return most;
  }

  bool divides_into_vec4(const std::vector<int>& loops) const {
    return !loops.empty() && extents_(step_.loops[loops.back()]) % vec4 == 0;
  }

  // How far apart in memory the innermost of `loops` puts a formula's main elements.
  static double pitch(const Formula& formula, const std::vector<int>& loops) {
    const Place* place = formula.main_place();
    const double pitch = place != nullptr && !loops.empty() ? place->axes[loops.back()].pitch : 0;
    return pitch > 0 ? pitch : INFINITY;
  }

  int64_t schedule_lanes() {
    // With fewer threads than this, a unit cannot hide the time that memory takes.
    const int64_t wanted_threads = int64_t{traits_.units} * 512;
    const bool is_sequential = step_.kind == Step::Kind::scan || step_.kind == Step::Kind::scatter;
    if (!reduced_.empty()) {
      const auto size = [](const Formula& term) { return term.main_place() ? typical_count(*term.main_place()) : 0; };
      const Formula& largest = *std::ranges::max_element(step_.terms, {}, size);
      schedule_.is_along_reduced = pitch(largest, reduced_) <= pitch(largest, kept_) &&
                                   (kept_.empty() || extents_(step_.loops[reduced_.back()]) >= 2 * vec4);
    }
    const bool is_busy = results_ * terms_ >= wanted_threads;
    if (!is_sequential && (is_busy || schedule_.is_along_reduced) &&
        divides_into_vec4(schedule_.is_along_reduced ? reduced_ : kept_)) {
      schedule_.width = vec4;
    }
    const int64_t slots = results_ / (schedule_.is_along_reduced ? 1 : schedule_.width);
    const int64_t length = terms_ / (schedule_.is_along_reduced ? schedule_.width : 1);
    if (step_.kind != Step::Kind::scatter) {
      const int64_t to_fill = divide_up(wanted_threads, slots);
      // Neighbours must read neighbouring elements, and sharing must save more than its barriers cost.
      const int64_t lanes = schedule_.is_along_reduced
                                ? std::min(std::max<int64_t>(to_fill, warp), is_sequential ? length / 16 : length)
                                : std::min({to_fill, length / 16, max_group_size / std::min<int64_t>(slots, vec4)});
      schedule_.lanes = power_of_two_above(lanes, max_group_size);
    }
    schedule_.is_long = !is_sequential && length / schedule_.lanes > 1024;
    schedule_.threads = std::max(schedule_.lanes * (schedule_.is_along_reduced ? 1 : vec4), max_group_size / 2);
    schedule_.threads = std::min(schedule_.threads, max_group_size);
    return divide_up(slots, schedule_.threads / schedule_.lanes);
  }

  int64_t count(Role role) const { return extents_.count(step_, step_.loops_with(role)); }

  bool is_tiled() const {
    if (step_.kind != Step::Kind::matmul || terms_ == 0) return false;
    if (!TypeSet{float32, int32, uint32}.contains(step_.terms[0].type())) return false;
    return !traits_.tilings.empty() ||
           (schedule_.is_specialised && count(Role::row) > vec4 && count(Role::column) > vec4 && terms_ >= 2 * vec4);
  }

  Loading loading(const Formula& term, const std::vector<int>& side) const {
    const double across = pitch(term, side);
    const double along = pitch(term, reduced_);
    if (along == 1 && divides_into_vec4(reduced_)) return {true, vec4};
    if (across == 1 && divides_into_vec4(side)) return {false, vec4};
    return {along < across && extents_(step_.loops[reduced_.back()]) >= 2 * vec4, 1};
  }

  size_t tile_bytes(const Tiling& tiling) const {
    return sizeof(float) * (tile_size(tiling, tiling.rows, schedule_.loadings[0]) +
                            tile_size(tiling, tiling.columns, schedule_.loadings[1]));
  }

  int64_t groups_of(const Tiling& tiling) const {
    return count(Role::batch) * divide_up(count(Role::row), tiling.rows) *
           divide_up(count(Role::column), tiling.columns);
  }

  // In cycles, on a unit that does 128 multiply-adds in each.
  double estimate(const Tiling& tiling) const {
    const int depth = tiling.depth * tiling.slices;
    const double area = tiling.rows * tiling.columns;
    const double sums = tiling.thread_rows * tiling.thread_columns;
    const double arithmetic = area * depth / 128 * (1 + 2.0 * (tiling.thread_rows + tiling.thread_columns) / sums);
    const double loading = (tiling.rows + tiling.columns) * depth / 12.0;
    const auto rounds = static_cast<double>(divide_up(terms_, depth));
    const auto in_turn = static_cast<double>(divide_up(groups_of(tiling), traits_.units));
    const double at_once = std::max(65536 / (tiling.threads() * (2 * sums + 48)), 1.0);
    const double busy = in_turn * (rounds * std::max(arithmetic, loading) + area * tiling.slices / 16);
    const double waiting = std::ceil(in_turn / at_once) * (rounds + 2) * 600;
    return std::hypot(busy, waiting);
  }

  int64_t schedule_tiles() {
    const std::vector<int> columns = step_.loops_with(Role::column);
    schedule_.loadings = {loading(step_.terms[0], step_.loops_with(Role::row)), loading(step_.terms[1], columns)};
    const auto cost = [&](const Tiling& tiling) {
      return tile_bytes(tiling) <= traits_.shared_bytes ? estimate(tiling) : INFINITY;
    };
    Tiling tiling = std::ranges::min(traits_.tilings.empty() ? standard_tilings() : traits_.tilings, {}, cost);
    // With one round there is no loop. A compiler then mixes the epilogue into the sums, and runs out of registers.
    if (terms_ <= tiling.depth * tiling.slices && tiling.thread_columns > vec4) {
      tiling.columns /= 2;
      tiling.thread_columns /= 2;
    }
    schedule_.tiling = tiling;
    schedule_.threads = tiling.threads();
    schedule_.stages = terms_ > tiling.depth * tiling.slices && 2 * tile_bytes(tiling) <= traits_.shared_bytes ? 2 : 1;
    if (divides_into_vec4(columns) && (tiling.slices > 1 || !schedule_.loadings[1].is_along_depth))
      schedule_.width = vec4;
    return groups_of(tiling);
  }

  const Step& step_;
  const Extents& extents_;
  const Traits& traits_;
  std::vector<int> kept_;
  std::vector<int> reduced_;
  int64_t results_;
  int64_t terms_;
  Schedule schedule_;
};

}  // namespace

LaunchConfig choose_launch(const Step& step, const Extents& extents, const Traits& traits, int64_t largest_storage,
                           bool runs_once) {
  return Scheduler(step, extents, traits).choose_launch(largest_storage, runs_once);
}

int line_length(const Tiling& tiling, int side, const Loading& loading) {
  return loading.is_along_depth ? tiling.depth * tiling.slices + vec4 : side;
}

int tile_size(const Tiling& tiling, int side, const Loading& loading) {
  return line_length(tiling, side, loading) * (loading.is_along_depth ? side : tiling.depth * tiling.slices);
}

std::span<const Tiling> standard_tilings() {
  static constexpr auto tilings = std::to_array<Tiling>({
      {128, 128, 8, 8, 1, 16},
      {128, 64, 8, 8, 1, 16},
      {64, 64, 8, 4, 1, 16},
      {128, 32, 8, 4, 1, 16},
      {64, 32, 4, 4, 1, 16},
      {64, 32, 4, 4, 2, 16},
      {32, 32, 4, 4, 4, 16},
      {32, 16, 4, 4, 8, 8},
      {16, 16, 4, 4, 16, 8},
  });
  return tilings;
}

}  // namespace weft::gpu
