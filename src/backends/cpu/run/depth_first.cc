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

// Nothing unless the step is the first to use its result's storage, and fills the start of it.
std::optional<Link> link_of(const Plan& plan, int step_number, const ir::Sizes& sizes, int64_t items) {
  const Step& step = plan.steps[step_number];
  if (!may_link(plan, step_number)) return std::nullopt;
  Link link{{}};
  for (const Place& place : step.places) link.places.push_back(at_sizes(place, sizes, items));
  const Place& result = link.places[0];
  int64_t elements = 1;
  int64_t pitch = 0;
  for (int axis = 0; axis < result.rank(); ++axis) {
    elements *= number(result.axes[axis].size);
    if (number(result.axes[axis].size) < 2 || number(result.axes[axis].stride) <= pitch) continue;
    link.axis = axis;
    pitch = number(result.axes[axis].stride);
  }
  if (pitch < 2 || number(result.offset) != 0 || pitch * rows_of(link) != elements) return std::nullopt;
  if (step.cut == Cut::rows && link.axis + 1 == result.rank()) return std::nullopt;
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

std::vector<DepthFirstRun> find_depth_first_runs(const Plan& plan, const Steps& steps, const ir::Sizes& sizes,
                                                 int threads) {
  std::vector<DepthFirstRun> runs;
  for (int first = steps.first; plan.tiles_depth_first && first < steps.end;) {
    DepthFirstRun run{first++};
    if (sizes(plan.storages[plan.steps[run.first_step].places[0].storage].bytes) < large_bytes * threads) continue;
    if (first == steps.end || !may_link(plan, run.first_step) || !may_link(plan, first)) continue;
    int64_t constants = 0;
    int64_t bytes = 0;
    int64_t fewest_rows = INT64_MAX;
    while (run.end_step() < steps.end && run.links.size() < most_links &&
           (run.links.empty() || result_bytes(run.links.back()) >= large_bytes * threads)) {
      std::optional<Link> link = link_of(plan, run.end_step(), sizes, steps.items);
      constants += constant_bytes(plan, plan.steps[run.end_step()]);
      if (!link || rows_of(*link) < 8 || constants > most_constant_bytes) break;
      bytes += result_bytes(*link);
      fewest_rows = std::min(fewest_rows, rows_of(*link));
      run.links.push_back(std::move(*link));
    }
    if (run.links.size() < 2 || bytes < 2 * turn_bytes * threads) continue;
    for (Link& link : run.links) {
      const Storage& storage = plan.storages[link.places[0].storage];
      link.is_enclosed = storage.kind == Storage::Kind::arena && storage.last_step < run.end_step();
    }
    schedule(run.links, std::min(divide_up(bytes, turn_bytes * threads), fewest_rows / 2));
    first = run.end_step();
    runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace weft::cpu
