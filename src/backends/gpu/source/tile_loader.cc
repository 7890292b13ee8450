#include "backends/gpu/source/tile_loader.h"

#include <tuple>

#include "backends/gpu/source/scalars.h"
#include "base/arithmetic.h"

namespace weft::gpu {

using std::string;

Indices locate_within(KernelWriter& writer, const Indices& at, const std::vector<int>& loops, const string& position,
                      int width, bool is_inside) {
  return writer.locate(
      at, loops,
      is_inside ? position : format("min((index)({}), (index){} - {})", position, writer.count(loops), width));
}

TileLoader::TileLoader(KernelWriter& writer, const Formula& term, const Tile& tile, Loops loops)
    : out_(writer), term_(term), tile_(tile), loops_(std::move(loops)) {
  if (tile_.loading.is_copied) return;
  registers_ = out_.array(stored_type(register_element()), format("[{}][{}]", loads_at_once(), registers_a_load()));
}

int TileLoader::loads() const { return static_cast<int>(divide_up(runs(), out_.schedule.threads)); }

// More would spill: each needs an address, and all but a copy registers for its data.
int TileLoader::loads_at_once() const {
  constexpr int registers = 16;
  const int each = tile_.loading.is_copied ? 1 : registers_a_load();
  return loads() * each <= registers ? loads() : std::min(registers / each, 8);
}

// A run waits in registers as whole words, if it fills any.
DataType TileLoader::register_element() const { return tile_.loading.width > 1 ? uint32 : tile_.type; }
int TileLoader::registers_a_load() const { return std::max(tile_.loading.width * tile_.element_bytes() / 4, 1); }

bool TileLoader::is_even(const std::vector<int>& loops, int length) const {
  const std::optional<int64_t> count = out_.known_count(loops);
  return count && *count % length == 0 && !loops_.starts_anywhere;
}

// A loop over the runs that this thread moves, and gives each one's address. It lies on the tile's line `line` +
// `line_step`, at `along` + `along_step`. The steps are constants once the loop is unrolled.
string TileLoader::open_loads(const string& tile) {
  const int width = tile_.loading.width;
  const int in_line = tile_.line_length() / width;
  const int threads = out_.schedule.threads;
  out_.open_unrolled("load", loads_at_once());
  out_.line("{}{{", runs() < threads ? format("if (THREAD < {}) ", runs()) : "");
  out_.line("const int line = THREAD / {0}, along = THREAD % {0} * {1};", in_line, width);
  out_.line("const u32 first_run = ({}load) * {};", is_in_batches() ? "batch + " : "", threads);
  out_.line("const int line_step = first_run / {0}, along_step = first_run % {0} * {1};", in_line, width);
  return format("{0} + (line * {1} + along) * {2} + (line_step * {1} + along_step) * {2}", tile, tile_.pitch(),
                tile_.element_bytes());
}

// The parts of a run's indices: the group's, the thread's, and the load's.
std::array<Indices, 3> TileLoader::locate(const string& first_line, const string& first_term) {
  const auto [is_along_depth, width, is_copied] = tile_.loading;
  const std::vector<int>& side = loops_.side;
  const std::vector<int>& depth = loops_.depth;
  const string across = is_along_depth ? "line" : "along";
  const string down = is_along_depth ? "along" : "line";
  std::array parts{loops_.batch, out_.origin(), out_.origin()};
  auto& [group, thread, load] = parts;
  if (side.size() == 1 && is_even(side, tile_.side)) {
    std::tie(group[side[0]], thread[side[0]], load[side[0]]) = std::tuple(first_line, across, across + "_step");
  } else {
    thread = locate_within(out_, thread, side, format("{0} + {1} + {1}_step", first_line, across),
                           is_along_depth ? 1 : width, is_even(side, tile_.side));
  }
  // Where a tile lies within the innermost loop, as within a convolution's channels, the whole group divides alike.
  if (depth.size() == 1 || (!depth.empty() && is_even({depth.back()}, tile_.depth))) {
    group = out_.locate(group, depth, first_term);
    std::tie(thread[depth.back()], load[depth.back()]) = std::pair(down, down + "_step");
  } else {
    group = out_.locate(group, depth, format("{0} + {1} + {1}_step", first_term, down));
  }
  return parts;
}

void TileLoader::start(const string& tile, const string& first_line, const string& first_term,
                       const string& depth_end) {
  if (!is_in_batches()) return fetch(tile, first_line, first_term, depth_end);
  out_.line("#pragma unroll 1");
  out_.line("for (int batch = 0; batch < {}; batch += {}) {{", loads(), loads_at_once());
  fetch(tile, first_line, first_term, depth_end);
  stage(tile);
  out_.close();
}

void TileLoader::finish(const string& tile) {
  if (!is_in_batches()) stage(tile);
}

void TileLoader::fetch(const string& tile, const string& first_line, const string& first_term,
                       const string& depth_end) {
  const auto [is_along_depth, width, is_copied] = tile_.loading;
  const string address = open_loads(tile);
  const string has_term = is_even(loops_.depth, tile_.depth) ? "1"
                                                             : format("{0} + {1} + {1}_step < {2}", first_term,
                                                                      is_along_depth ? "along" : "line", depth_end);
  const std::array<Indices, 3> parts = locate(first_line, first_term);
  if (const Read* read = term_.sole_read();
      is_copied || (read != nullptr && read->place.type == tile_.type && width == 1)) {
    const auto [pointer, inside] = out_.source_of(term_, parts);
    const string guard = format("({}) & {}", has_term, inside);
    if (is_copied) {
      out_.line("COPY_{}({}, {}, {});", width * tile_.element_bytes(), address, pointer, guard);
    } else {
      out_.line("{}[load][0] = {};", registers_,
                out_.load(Space::global, pointer, tile_.type, 1, format("({})", guard))[0]);
    }
    return out_.close(2);
  }
  for (int number = 0; number < registers_a_load(); ++number) out_.line("{}[load][{}] = 0;", registers_, number);
  out_.line("if ({}) {{", has_term);
  Values elements = out_.evaluate(term_, sum_of(parts), run_along(is_along_depth ? loops_.depth : loops_.side, width));
  for (string& element : elements) element = out_.stored(tile_.type, element);
  for (int number = 0; const string& item : width > 1 ? as_words(tile_.type, elements) : elements)
    out_.line("{}[load][{}] = {};", registers_, number++, item);
  out_.close(3);
}

void TileLoader::stage(const string& tile) {
  if (tile_.loading.is_copied) return;
  const string address = open_loads(tile);
  Values items;
  for (int number = 0; number < registers_a_load(); ++number)
    items.push_back(format("{}[load][{}]", registers_, number));
  out_.store(Space::shared, address, register_element(), items);
  out_.close(2);
}

}  // namespace weft::gpu
