#include "backends/cpu/run/depth_first.h"

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

using Band = DepthFirstRun::Band;
using Link = DepthFirstRun::Link;

// For each thread: a result that is worth cutting, and what the bands of one turn may take together.
constexpr int64_t large_bytes = 512 << 10;
constexpr int64_t turn_bytes = 768 << 10;
// Threads divide each band anew, which moves rows between their caches. That pays only where the results would not stay
// in the last-level cache.
constexpr int64_t least_shared_bytes = 16 << 20;
// Constants are read again in every turn.
constexpr int64_t most_constant_bytes = 384 << 10;
// Scheduling a run compares every two of its steps.
constexpr size_t most_links = 64;

int64_t number(ir::Dim bound) { return bound.example(); }
int64_t bytes_of_element(const Place& place) { return static_cast<int64_t>(element_size(place.type)); }
int64_t rows_of(const Link& link) { return number(link.places[0].axes[link.axis].size); }
int64_t result_bytes(const Link& link) { return rows_of(link) * link.row_bytes; }

Place at_sizes(Place place, const ir::Sizes& sizes, int64_t items) {
  place.offset = sizes(place.offset);
  for (plan::Axis& axis : place.axes) axis = {sizes(axis.size), sizes(axis.stride), axis.pitch};
  if (items > 0 && !place.axes.empty()) place.axes[0].size = items;
  return place;
}

bool may_link(const Plan& plan, int step_number) {
  const Step& step = plan.steps[step_number];
  return step.cut >= Cut::bands && plan.storages[step.places[0].storage].first_step == step_number;
}

// Whether its rows lie in many small planes, as those of a channels-first image may. A band would then read a few cache
// lines of each, which memory is slow at.
bool has_small_planes(const Place& place, int axis) {
  constexpr int64_t least_plane_bytes = 8 << 10;
  if (place.storage == Place::positions || axis >= place.rank()) return false;
  const int64_t plane = number(place.axes[axis].size) * number(place.axes[axis].stride);
  const auto is_many_planes = [&](const plan::Axis& other) {
    return number(other.size) > 16 && number(other.stride) >= plane;
  };
  return plane > 0 && plane * bytes_of_element(place) < least_plane_bytes &&
         std::ranges::any_of(place.axes, is_many_planes);
}

// Nothing unless the step is the first to use its result's storage, and its rows follow one another from the start of
// it.
std::optional<Link> link_of(const Plan& plan, int step_number, const ir::Sizes& sizes, int64_t items) {
  const Step& step = plan.steps[step_number];
  if (!may_link(plan, step_number)) return std::nullopt;
  Link link{{}};
  for (const Place& place : step.places) link.places.push_back(at_sizes(place, sizes, items));
  const Place& result = link.places[0];
  int64_t pitch = 0;
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (number(result.axes[axis].size) < 2 || number(result.axes[axis].stride) <= pitch) continue;
    link.axis = axis;
    pitch = number(result.axes[axis].stride);
  }
  if (pitch < 2 || number(result.offset) != 0) return std::nullopt;
  if (step.cut == Cut::rows && link.axis + 1 == result.rank()) return std::nullopt;
  if (std::ranges::any_of(link.places, [&](const Place& place) { return has_small_planes(place, link.axis); }))
    return std::nullopt;
  link.row_bytes = pitch * bytes_of_element(result);
  return link;
}

int64_t constant_bytes(const Plan& plan, const Step& step) {
  int64_t total = 0;
  for (const Place& place : step.places) {
    if (place.storage == Place::positions) continue;
    if (const std::optional<Constant>& data = plan.storages[place.storage].data) total += std::ssize(data->bytes());
  }
  return total;
}

Place band_of(Place place, int axis, const Band& band) {
  if (axis >= place.rank()) return place;
  place.offset = number(place.offset) + band.first * number(place.axes[axis].stride);
  place.axes[axis].size = band.end - band.first;
  return place;
}

// The rows of the writer's result that lie under a place, padding and all.
Band rows_under(const Place& place, const Link& writer) {
  int64_t low = number(place.offset);
  int64_t high = low + 1;
  for (const plan::Axis& axis : place.axes) {
    const int64_t reach = (number(axis.size) - 1) * number(axis.stride);
    (reach < 0 ? low : high) += reach;
  }
  const auto bytes = [&](int64_t at) {
    return std::clamp(at * bytes_of_element(place), int64_t{0}, result_bytes(writer));
  };
  return {.first = bytes(low) / writer.row_bytes, .end = divide_up(bytes(high), writer.row_bytes)};
}

// From the last step to the first, since each must do what the later ones read.
void schedule(std::vector<Link>& links, int64_t turns) {
  for (auto writer = links.rbegin(); writer != links.rend(); ++writer) {
    for (int64_t turn = 0, done = 0; turn < turns; ++turn) {
      Band band{done, done, std::max(done, rows_of(*writer) * (turn + 1) / turns)};
      for (auto reader = links.rbegin(); reader != writer; ++reader) {
        const Band& wanted = reader->bands[turn];
        for (const Place& place : reader->places) {
          if (place.storage != writer->places[0].storage || wanted.first == wanted.end) continue;
          const Band read = rows_under(band_of(place, reader->axis, wanted), *writer);
          band = {std::min(band.kept, read.first), done, std::max(band.end, read.end)};
        }
      }
      writer->bands.push_back(band);
      done = band.end;
    }
    int64_t kept = writer->is_enclosed ? INT64_MAX : 0;
    for (int64_t turn = turns; turn-- > 0;) kept = writer->bands[turn].kept = std::min(kept, writer->bands[turn].kept);
  }
}

// Whether its first row needs most of an earlier result, as when channels-last becomes channels-first. All the steps up
// to that one would then be done, and kept, in the first turn.
bool waits_for_whole(const Link& reader, std::span<const Link> earlier) {
  for (const Link& writer : earlier) {
    for (const Place& place : reader.places) {
      if (place.storage != writer.places[0].storage) continue;
      if (2 * rows_under(band_of(place, reader.axis, {.end = 1}), writer).end > rows_of(writer)) return true;
    }
  }
  return false;
}

// As many steps from the first on as could take turns.
std::vector<Link> links_from(const Plan& plan, const Steps& steps, const ir::Sizes& sizes, int threads) {
  std::vector<Link> links;
  int64_t constants = 0;
  for (int step = steps.first; step < steps.end && links.size() < most_links; ++step) {
    std::optional<Link> link = link_of(plan, step, sizes, steps.items);
    constants += constant_bytes(plan, plan.steps[step]);
    if (!link || rows_of(*link) < 8 || constants > most_constant_bytes || waits_for_whole(*link, links)) break;
    links.push_back(std::move(*link));
    if (result_bytes(links.back()) < large_bytes * threads) break;
  }
  return links;
}

// Whether nearly all its results are sums so long that they hide the time of memory.
bool is_bound_by_arithmetic(const DepthFirstRun& run) {
  constexpr int64_t many_terms = 128;
  int64_t all_bytes = 0;
  int64_t light_bytes = 0;
  for (const Link& link : run.links) {
    const auto has_many_terms = [&](const Place& place) {
      int64_t terms = 1;
      for (int axis = link.places[0].rank(); axis < place.rank(); ++axis) terms *= number(place.axes[axis].size);
      return terms >= many_terms;
    };
    all_bytes += result_bytes(link);
    light_bytes += std::ranges::any_of(link.places, has_many_terms) ? 0 : result_bytes(link);
  }
  return 4 * light_bytes < all_bytes;
}

// Nothing if they stay in the cache as they are.
std::optional<DepthFirstRun> run_of(const Plan& plan, int first_step, std::span<const Link> links, int threads) {
  DepthFirstRun run{first_step, {links.begin(), links.end()}};
  int64_t bytes = 0;
  int64_t fewest_rows = INT64_MAX;
  for (Link& link : run.links) {
    const Storage& storage = plan.storages[link.places[0].storage];
    link.is_enclosed = storage.kind == Storage::Kind::arena && storage.last_step < run.end_step();
    bytes += result_bytes(link);
    fewest_rows = std::min(fewest_rows, rows_of(link));
  }
  if (bytes < std::max(2 * turn_bytes * threads, threads > 1 ? least_shared_bytes : 0)) return std::nullopt;
  schedule(run.links, std::min(divide_up(bytes, turn_bytes * threads), fewest_rows / 2));
  return run;
}

}  // namespace

std::vector<Place> DepthFirstRun::places_of(const Link& link, int64_t turn) const {
  std::vector<Place> places;
  for (const Place& whole : link.places) {
    Place& place = places.emplace_back(band_of(whole, link.axis, link.bands[turn]));
    const auto writer =
        std::ranges::find(links, place.storage, [](const Link& each) { return each.places[0].storage; });
    if (writer == links.end()) continue;
    place.offset = number(place.offset) - writer->bands[turn].kept * writer->row_bytes / bytes_of_element(place);
  }
  return places;
}

void find_depth_first_runs(const Plan& plan, const Steps& steps, const ir::Sizes& sizes, int threads,
                           FunctionRef<size_t(std::span<const DepthFirstRun>)> arena_bytes,
                           std::vector<DepthFirstRun>& runs) {
  // Gives how many steps are settled. Trying every start and end would take time in the cube of a deep stack's length.
  const auto add_run_from = [&](int first) {
    if (sizes(plan.storages[plan.steps[first].places[0].storage].bytes) < large_bytes * threads) return 1;
    if (!may_link(plan, first) || !may_link(plan, first + 1)) return 1;
    const std::vector<Link> links = links_from(plan, {first, steps.end, steps.items}, sizes, threads);
    for (size_t count = links.size(); count >= 2; count = count * 3 / 4) {
      std::optional<DepthFirstRun> run = run_of(plan, first, std::span(links).first(count), threads);
      if (!run) break;
      const size_t limit = is_bound_by_arithmetic(*run) ? arena_bytes(runs) : arena_bytes({}) + 1;
      runs.push_back(*std::move(run));
      if (arena_bytes(runs) < limit) return static_cast<int>(count);
      runs.pop_back();
    }
    return 1 + static_cast<int>(links.size() / 4);
  };
  for (int first = steps.first; plan.tiles_depth_first && first + 1 < steps.end;) first += add_run_from(first);
}

}  // namespace weft::cpu
