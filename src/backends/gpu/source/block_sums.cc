#include "backends/gpu/source/block_sums.h"

#include <algorithm>

#include "backends/gpu/source/scalars.h"
#include "backends/gpu/source/tile_loader.h"
#include "base/arithmetic.h"
#include "base/vectors.h"

namespace weft::gpu {
namespace {

using std::string;

// Without tensor cores a warp's threads stand 4 by 8. Each shares its row or its column with a neighbour, which halves
// the time that shared memory takes over a vector.
constexpr std::string_view thread_row = "(THREAD % 2 + THREAD / 16 % 2 * 2)";
constexpr std::string_view thread_column = "(THREAD / 2 % 8)";

// Threads interleave their lines in whatever units they read shared memory.
int interleaving(const Tile& tile, int each) { return tile.loading.is_along_depth ? 1 : std::min(each, 4); }

bool divides_evenly(KernelWriter& writer, const std::vector<int>& loops, int length) {
  const std::optional<int64_t> count = writer.known_count(loops);
  return count && *count % length == 0;
}

}  // namespace

// A fragment's four sums are two columns of two rows that lie 8 apart.
BlockSums::BlockSums(KernelWriter& writer, const Tiling& tiling, const Tile& left, const Tile& right)
    : out_(writer),
      tiling_(tiling),
      left_(left),
      right_(right),
      rows_each_(tiling.warp_rows / (uses_tensor_cores() ? 8 : 4)),
      columns_each_(tiling.warp_columns / (uses_tensor_cores() ? 4 : 8)) {
  const int across = tiling.columns / tiling.warp_columns;
  const int down = tiling.rows / tiling.warp_rows;
  first_column_ = out_.let("int", format("THREAD / {} % {} * {}", warp_size, across, tiling.warp_columns));
  first_row_ = out_.let("int", format("THREAD / {} % {} * {}", warp_size * across, down, tiling.warp_rows));
  slice_ = tiling.slices > 1 ? out_.let("int", format("THREAD / {}", warp_size * across * down)) : "0";
  sums_ = out_.array(register_type(type()), format("[{}][{}] = {{{{0}}}}", rows_each_, columns_each_));
}

BlockSums::Index BlockSums::row() const {
  if (uses_tensor_cores()) return {format("({} + THREAD % 32 / 4)", first_row_), "(i * 8)"};
  const int unit = interleaving(left_, rows_each_);
  return {format("({} + {} * {})", first_row_, thread_row, unit), format("(i / {0} * {0} * 4 + i % {0})", unit)};
}

BlockSums::Index BlockSums::column(const string& j) const {
  const int unit = uses_tensor_cores() ? 2 : interleaving(right_, columns_each_);
  return {format("({} + {} * {})", first_column_, uses_tensor_cores() ? "THREAD % 4" : thread_column, unit),
          format("({0} / {1} * {1} * {2} + {0} % {1})", j, unit, uses_tensor_cores() ? 4 : 8)};
}

string BlockSums::address(const Tile& tile, const string& start, const Index& line, Index term) const {
  term = {format("({} * {} + {})", slice_, tiling_.depth, term.own), format("(first + {})", term.step)};
  const Index& outer = tile.loading.is_along_depth ? line : term;
  const Index& inner = tile.loading.is_along_depth ? term : line;
  return format("{0} + (({1}) * {5} + {2}) * {6} + (({3}) * {5} + {4}) * {6}", start, outer.own, inner.own, outer.step,
                inner.step, tile.pitch(), tile.element_bytes());
}

// [line][4]: four terms of each of the thread's rows or columns, in vectors whichever way the tile lies.
string BlockSums::read_lines(const Tile& tile, const string& start, bool is_left) {
  const bool is_along_depth = tile.loading.is_along_depth;
  const int each = is_left ? rows_each_ : columns_each_;
  const int width = is_along_depth ? 4 : std::min(each, 4);
  const string lines = out_.array(register_type(tile.type), format("[{}][4]", each));
  out_.open_unrolled("k", is_along_depth ? 1 : 4);
  out_.open_unrolled("i", each, is_along_depth ? 1 : width);
  const string pointer = format("(LOCAL {}*)({})", stored_type(tile.type),
                                address(tile, start, is_left ? row() : column("i"), {"0", "k"}));
  for (int number = 0; const string& element : out_.load(Space::shared, pointer, tile.type, width)) {
    out_.line("{}{} = {};", lines, is_along_depth ? format("[i][{}]", number) : format("[i + {}][k]", number), element);
    ++number;
  }
  out_.close(2);
  return lines;
}

// [16 lines][4]: each load takes four matrices of 8 lines by 8 terms, and each thread points at one row of one. A left
// fragment has its two halves of the lines first, and the right two fragments each their two halves of the terms.
string BlockSums::read_fragments(const Tile& tile, const string& start, bool is_left) {
  const int count = (is_left ? tiling_.warp_rows : tiling_.warp_columns) / 16;
  const string fragments = out_.array("u32", format("[{}][4]", count));
  string line = format("{} + THREAD / {} % 2 * 8", is_left ? first_row_ : first_column_, is_left ? 8 : 16);
  string term = format("THREAD / {} % 2 * 8", is_left ? 16 : 8);
  (tile.loading.is_along_depth ? line : term) += " + THREAD % 8";
  out_.open_unrolled("i", count);
  out_.line("load_{}matrices({}[i], {});", tile.loading.is_along_depth ? "" : "transposed_", fragments,
            address(tile, start, {line, "i * 16"}, {term, "0"}));
  out_.close();
  return fragments;
}

void BlockSums::add(const string& left, const string& right) {
  out_.line("UNROLL_SOME");
  out_.line("for (int first = 0; first < {}; first += {}) {{", tiling_.depth, uses_tensor_cores() ? 16 : 4);
  const string a = uses_tensor_cores() ? read_fragments(left_, left, true) : read_lines(left_, left, true);
  const string b = uses_tensor_cores() ? read_fragments(right_, right, false) : read_lines(right_, right, false);
  const int step = uses_tensor_cores() ? 2 : 1;
  out_.open_unrolled("k", uses_tensor_cores() ? 1 : 4);
  out_.open_unrolled("i", rows_each_, step);
  out_.open_unrolled("j", columns_each_, step);
  if (uses_tensor_cores()) {
    out_.line("float four[4] = {{{0}[i][j], {0}[i][j + 1], {0}[i + 1][j], {0}[i + 1][j + 1]}};", sums_);
    out_.line("mma_{}(four, {}[i / 2], {}[j / 4] + j % 4);", left_.type, a, b);
    out_.line("{0}[i][j] = four[0], {0}[i][j + 1] = four[1], {0}[i + 1][j] = four[2], {0}[i + 1][j + 1] = four[3];",
              sums_);
  } else {
    const string sum = sums_ + "[i][j]";
    out_.line("{} = {};", sum, multiply_add_text(type(), a + "[i][k]", b + "[j][k]", sum));
  }
  out_.close(4);
}

void BlockSums::scale_rows(const string& factors) {
  out_.open_unrolled("i", rows_each_);
  const string factor = out_.let("float", format("({} + {})[{}]", factors, row().own, row().step));
  out_.open_unrolled("j", columns_each_);
  out_.line("{}[i][j] *= {};", sums_, factor);
  out_.close(2);
}

void BlockSums::store(const string& to, int pitch, Position position) {
  const int width = uses_tensor_cores() ? 2 : interleaving(right_, columns_each_);
  out_.open_unrolled("i", rows_each_);
  out_.open_unrolled("j", columns_each_, width);
  Values run;
  for (int element = 0; element < width; ++element) run.push_back(format("{}[i][j + {}]", sums_, element));
  const string offset = format("({} * {} + {}) * {} + {}", slice_, tiling_.rows, row().step + " + " + row().own, pitch,
                               position(column("j").own + " + " + column("j").step));
  out_.store(Space::shared, format("(LOCAL {}*)({}) + ({})", stored_type(type()), to, offset), type(), run);
  out_.close(2);
}

// Neighbouring groups share their rows.
Block::Block(KernelWriter& writer, const Tiling& tiling)
    : tiling(tiling), rows(writer.step.loops_with(Role::row)), columns(writer.step.loops_with(Role::column)) {
  string group = writer.let("uindex", writer.group());
  const auto take = [&](const std::vector<int>& loops, int length) {
    const string blocks = writer.let("uindex", format("({} + {}) / {}", writer.count(loops), length - 1, length));
    const string first = writer.let("index", format("{} % {} * {}", group, blocks, length));
    group = writer.let("uindex", format("{} / {}", group, blocks));
    return first;
  };
  first_column = take(columns, tiling.columns);
  first_row = take(rows, tiling.rows);
  batch = writer.locate(writer.origin(), writer.step.loops_with(Role::batch), group);
}

Indices Block::locate_row(KernelWriter& writer, const string& row) const {
  return locate_within(writer, batch, rows, format("{} + {}", first_row, row), 1,
                       divides_evenly(writer, rows, tiling.rows));
}

void Block::finish(KernelWriter& writer, BlockSums& sums, Totals totals) const {
  const int width = writer.schedule.width;
  const int threads = writer.schedule.threads;
  // The two vectors of a run of eight lie in the two halves of the row, so that neighbours read neighbouring banks.
  const auto position = [&](const string& column) {
    return width < 8 ? column
                     : format("({0}) / 8 * 4 + ({0}) % 4 + ({0}) / 4 % 2 * {1}", column, tiling.columns / 2 + 4);
  };
  sums.store("block", tiling.sums_pitch(), position);
  writer.line("BARRIER;");

  const auto read_run = [&](int slice, const string& row, const string& column) {
    Values run;
    for (int part = 0; part < width; part += 4) {
      const string pointer =
          format("(LOCAL {}*)block + (({} + {}) * {} + {})", stored_type(sums.type()), slice * tiling.rows, row,
                 tiling.sums_pitch(), position(format("{} + {}", column, part)));
      run = joined(std::move(run), writer.load(Space::shared, pointer, sums.type(), std::min(width, 4)));
    }
    return run;
  };
  const int in_row = tiling.columns / width;
  const int runs = tiling.rows * in_row;
  const int together = static_cast<int>(std::min<int64_t>(divide_up(runs, threads), 4));
  writer.line("#pragma unroll 1");
  writer.line("for (u32 first = 0; first + THREAD < {}; first += {}) {{", runs, threads * together);
  std::vector<Pending> results;
  for (int number = 0; number < together; ++number) {
    const string run = format("(first + {} + THREAD)", number * threads);
    const string row = writer.let("int", format("{} / {}", run, in_row));
    const string column = writer.let("int", format("{} % {} * {}", in_row <= threads ? "THREAD" : run, in_row, width));
    Values sum = read_run(0, row, column);
    for (int slice = 1; slice < tiling.slices; ++slice) {
      const Values other = read_run(slice, row, column);
      for (int element = 0; element < width; ++element)
        sum[element] = writer.let(register_type(sums.type()),
                                  combined(ir::Combiner::sum, sums.type(), sum[element], other[element]));
    }
    const bool has_all_columns = divides_evenly(writer, columns, tiling.columns);
    const Indices at = locate_within(writer, locate_row(writer, row), columns, format("{} + {}", first_column, column),
                                     width, has_all_columns);
    const string has_row =
        divides_evenly(writer, rows, tiling.rows) ? "1" : format("{} + {} < {}", first_row, row, writer.count(rows));
    const string has_column =
        has_all_columns ? "1" : format("{} + {} < {}", first_column, column, writer.count(columns));
    results = joined(std::move(results), writer.results(at, run_along(columns, width), totals(row, sum),
                                                        format("{} && {}", has_row, has_column)));
  }
  writer.store_results(results);
  writer.close();
}

}  // namespace weft::gpu
