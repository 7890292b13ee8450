#include "backends/gpu/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "backends/gpu/attention_tiles.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

int power_of_two_above(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, most))));
}

// How many elements make a vector, though no more than a thread has registers for.
int vector_width(DataType type) { return element_size(type) <= 2 ? 8 : 4; }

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

  LaunchConfig choose_launch(int64_t largest_storage, bool runs_once) && {
    const bool has_result_for_each_term = step_.kind == Step::Kind::rows || is_sequential();
    if (results_ == 0 || (terms_ == 0 && has_result_for_each_term)) return {};
    schedule_.needs_64_bits = std::max(reach(), static_cast<double>(largest_storage)) > traits_.largest_short_index;
    const double work = static_cast<double>(results_) * static_cast<double>(terms_);
    schedule_.is_specialised = !runs_once && (work >= traits_.least_specialised_work || step_.kind == Step::Kind::rows);
    if (step_.kind == Step::Kind::attention) {
      schedule_attention();
    } else if (!is_tiled() || !schedule_matmul()) {
      schedule_lanes();
    }
    return config_;
  }

 private:
  bool is_sequential() const { return step_.kind == Step::Kind::scan || step_.kind == Step::Kind::scatter; }
  int64_t count(Role role) const { return extents_.count(step_, step_.loops_with(role)); }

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

  // The widest run, up to `most`, into which the innermost of `loops` divides. A cache's length changes with every
  // token, and must not change the kernel.
  int run_width(const std::vector<int>& loops, int most) const {
    if (loops.empty()) return 1;
    const ir::Dim size = step_.loops[loops.back()];
    if (step_.kind == Step::Kind::attention && loops == reduced_ && (!size.is_static() || has_key_ranges())) return 1;
    const int width = std::min(most, 1 << std::countr_zero(static_cast<uint32_t>(extents_(size) | most)));
    return size.is_static() || width >= 4 ? width : 1;
  }

  bool has_key_ranges() const { return step_.terms.size() > Step::key_begin; }

  // How far a step along `loops` goes in memory, on average, among a formula's main elements.
  double pitch(const Formula& formula, const std::vector<int>& loops) const {
    const Place* place = formula.main_place();
    if (place == nullptr) return INFINITY;
    double steps = 1;
    for (const int loop : std::views::reverse(loops)) {
      if (place->axes[loop].pitch > 0) return place->axes[loop].pitch / steps;
      steps *= static_cast<double>(extents_(step_.loops[loop]));
    }
    return INFINITY;
  }

  void schedule_lanes() {
    // With fewer threads than this, a unit cannot hide the time that memory takes.
    const int64_t wanted_threads = int64_t{traits_.units} * 512;
    const auto size = [](const Formula& term) { return term.main_place() ? typical_count(*term.main_place()) : 0; };
    const Formula& largest = step_.terms.empty() ? step_.epilogue : *std::ranges::max_element(step_.terms, {}, size);
    const bool is_along =
        !reduced_.empty() && pitch(largest, reduced_) <= pitch(largest, kept_) &&
        (kept_.empty() || extents_(step_.loops[reduced_.back()]) >= 8 || pitch(largest, reduced_) < 1);
    schedule_.is_along_reduced = is_along;
    if (!is_sequential() && (is_along || results_ * terms_ >= wanted_threads)) {
      const DataType type = largest.main_place() != nullptr ? largest.main_place()->type : step_.result.type;
      const bool is_packed = is_along && pitch(largest, reduced_) < 1;
      const bool is_scarce = !is_along && results_ < 2 * wanted_threads;
      schedule_.width = run_width(is_along ? reduced_ : kept_, is_packed ? 8 : (is_scarce ? 4 : vector_width(type)));
    }
    const int64_t slots = results_ / (is_along ? 1 : schedule_.width);
    const int64_t length = terms_ / (is_along ? schedule_.width : 1);
    const int64_t to_fill = divide_up(wanted_threads, slots);
    const int most = traits_.group_size;
    if (step_.kind != Step::Kind::scatter) {
      // Neighbours must read neighbouring elements, and sharing must save more than its barriers cost.
      const int64_t lanes = is_along ? std::min(std::max<int64_t>(to_fill, length > 64 ? warp_size : 16),
                                                is_sequential() ? length / 16 : divide_up(length, 4))
                                     : std::min({to_fill, length / 8, most / std::min<int64_t>(slots, 8)});
      schedule_.lanes = power_of_two_above(lanes, most);
    }
    if (!step_.partials.empty()) {
      const int64_t splits = std::min(to_fill, length / 16) / schedule_.lanes;
      schedule_.splits = traits_.splits.value_or(splits >= 4 ? power_of_two_above(splits, 1024) : 1);
    }
    const int64_t threads = slots * schedule_.lanes * schedule_.splits;
    schedule_.is_long = !is_sequential() && length / schedule_.lanes / schedule_.splits > 1024;
    schedule_.prefetches = schedule_.is_specialised && threads <= 2 * wanted_threads;
    schedule_.threads = threads > 4 * wanted_threads ? most
                                                     : std::clamp(schedule_.lanes * (is_along ? 1 : 8),
                                                                  std::min(most, max_group_size / 2), most);
    config_.groups = divide_up(slots, schedule_.threads / schedule_.lanes) * schedule_.splits;
  }

  bool is_tiled() const {
    if (step_.kind != Step::Kind::matmul || terms_ == 0) return false;
    if (!TypeSet{float32, int32, uint32}.contains(step_.terms[0].type())) return false;
    return traits_.tiling ||
           (schedule_.is_specialised && count(Role::row) > 4 && count(Role::column) > 4 && terms_ >= 8);
  }

  // Whether each run is whole bytes of memory as the tile wants them, or else is all padding.
  bool can_copy(const Formula& term, const std::vector<int>& along, int width) const {
    const Read* read = term.sole_read();
    if (!traits_.has_async_copies || read == nullptr || read->place.type != schedule_.tile_type) return false;
    if (width == 1) return element_size(schedule_.tile_type) == 4;
    const auto is_aligned = [&](ir::Dim number) { return extents_(number) % width == 0; };
    const Place& place = read->place;
    for (int loop = 0; loop < place.rank(); ++loop) {
      if (loop == along.back() ? !same(place.axes[loop].stride, 1) : !is_aligned(place.axes[loop].stride)) return false;
    }
    const auto is_uniform = [&](const Read& other) {
      return &other == read || same(other.place.axes[along.back()].stride, 0);
    };
    return is_aligned(place.offset) && std::ranges::all_of(term.reads, is_uniform);
  }

  Loading loading(const Formula& term, const std::vector<int>& side, const std::vector<int>& depth) const {
    const double across = pitch(term, side);
    const double along = pitch(term, depth);
    const int most = vector_width(schedule_.tile_type);
    const int depth_width = along <= 1 ? run_width(depth, most) : 1;
    const int side_width = across == 1 ? run_width(side, most) : 1;
    const bool is_along = depth_width > 1
                              ? depth_width >= side_width
                              : side_width == 1 && along < across && extents_(step_.loops[depth.back()]) >= 8;
    const int width = is_along ? depth_width : side_width;
    return {is_along, width, can_copy(term, is_along ? depth : side, width)};
  }

  void choose_tile_type() {
    const bool is_narrow = step_.factor_type && traits_.tensor_core_types.contains(*step_.factor_type);
    schedule_.tile_type = is_narrow ? *step_.factor_type : step_.terms[0].type();
  }

  int result_width() const {
    return run_width(step_.loops_with(Role::column), schedule_.splits > 1 ? 4 : vector_width(step_.result.type));
  }

  bool schedule_matmul() {
    const Schedule before = schedule_;
    choose_tile_type();
    schedule_.loadings = {loading(step_.terms[0], step_.loops_with(Role::row), reduced_),
                          loading(step_.terms[1], step_.loops_with(Role::column), reduced_)};
    config_.matmul = choose_tiling({count(Role::batch),
                                    count(Role::row),
                                    count(Role::column),
                                    terms_,
                                    schedule_.tile_type,
                                    {schedule_.loadings[0], schedule_.loadings[1]},
                                    !step_.partials.empty()},
                                   traits_);
    if (!config_.matmul) {
      schedule_ = before;
      return false;
    }
    const MatmulChoice& choice = *config_.matmul;
    schedule_.tiling = choice.tiling;
    schedule_.threads = choice.tiling.threads();
    schedule_.splits = choice.splits;
    schedule_.width = result_width();
    schedule_.shared_bytes = choice.shared_bytes;
    schedule_.groups_per_unit = choice.groups_per_unit;
    config_.groups = choice.groups;
    return true;
  }

  // The largest block that still leaves a group for each unit, and fits.
  AttentionTiles attention_tiles() const {
    const bool is_narrow = is_narrow_float(schedule_.tile_type);
    const int least_queries = is_narrow ? 16 : fewest_queries;
    int queries = std::max(power_of_two_above(count(Role::row), 64), least_queries);
    while (queries > 16 && count(Role::batch) * divide_up(count(Role::row), queries) < traits_.units) queries /= 2;
    for (int keys = 64;;) {
      const AttentionTiles tiles(schedule_.tile_type, queries, keys, count(Role::feature), count(Role::column),
                                 schedule_.loadings);
      if (fits_in_shared(tiles.bytes(), traits_) && tiles.weighting.thread_sums() <= traits_.most_sums / 2)
        return tiles;
      if (queries > 16 || (queries > least_queries && keys == fewest_keys)) {
        queries /= 2;
      } else if (!is_narrow && keys > fewest_keys) {
        keys = fewest_keys;
      } else {
        return tiles;
      }
    }
  }

  void schedule_attention() {
    const std::vector<int> features = step_.loops_with(Role::feature);
    schedule_.is_specialised = true;
    choose_tile_type();
    const auto choose_loadings = [&] {
      schedule_.loadings = {loading(step_.terms[Step::query], step_.loops_with(Role::row), features),
                            loading(step_.terms[Step::key], reduced_, features),
                            loading(step_.terms[Step::value], step_.loops_with(Role::column), reduced_)};
      return attention_tiles();
    };
    AttentionTiles tiles = choose_loadings();
    if (!fits_in_shared(tiles.bytes(), traits_)) {  // Tensor cores take more keys at once than there is room for.
      schedule_.tile_type = float32;
      tiles = choose_loadings();
    }
    if (Loading& queries = schedule_.loadings[Step::query]; !queries.is_along_depth)
      queries.width = std::min(queries.width, tiles.query.side);

    // The launch that joins takes as long as two tiles. The splits of a growing cache do not depend on its length.
    const int64_t blocks = count(Role::batch) * divide_up(count(Role::row), tiles.query.side);
    const int64_t key_tiles = divide_up(terms_, tiles.key.side);
    int splits = key_tiles > 3 ? power_of_two_above(2 * traits_.units / blocks, 32) : 1;
    if (splits > 1 && step_.loops[reduced_.back()].is_static())
      splits = static_cast<int>(std::min<int64_t>(splits, key_tiles));
    if (!step_.partials.empty()) schedule_.splits = traits_.splits.value_or(splits);

    schedule_.tiling = tiles.weighting;
    schedule_.threads = tiles.weighting.threads();
    schedule_.width = result_width();
    schedule_.key_width = run_width(reduced_, 4);
    schedule_.shared_bytes = tiles.bytes();
    schedule_.groups_per_unit =
        std::clamp(static_cast<int>(traits_.unit_shared_bytes / (tiles.bytes() + (2 << 10))), 1, 4);
    config_.groups = blocks * schedule_.splits;
  }

  const Step& step_;
  const Extents& extents_;
  const Traits& traits_;
  std::vector<int> kept_;
  std::vector<int> reduced_;
  int64_t results_;
  int64_t terms_;
  LaunchConfig config_;
  Schedule& schedule_ = config_.schedule;
};

}  // namespace

LaunchConfig choose_launch(const Step& step, const Extents& extents, const Traits& traits, int64_t largest_storage,
                           bool runs_once) {
  return Scheduler(step, extents, traits).choose_launch(largest_storage, runs_once);
}

}  // namespace weft::gpu
