// A group takes a block of rows and columns, and works through the reduced loops a tile at a time. While it multiplies
// one pair of tiles out of shared memory, the loads of the next pair are on their way into registers.
//
// Rows, columns and depth are each any number of loops, and the terms are any formulas, so this is a convolution too.
#include <algorithm>

#include "backends/gpu/source/kernel_writer.h"
#include "backends/gpu/source/scalars.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

using std::string;

// The rows with the left term, or the columns with the right.
struct Side {
  string name;
  const Formula* term;
  std::vector<int> loops;
  Loading loading;
  int length;  // Of the block.
  int each;    // How many of them one thread sums for.
  int start;   // Of its tile, in a stage of shared memory.

  int threads() const { return length / each; }
};

class TileWriter {
 public:
  explicit TileWriter(KernelWriter& writer)
      : out_(writer),
        step_(writer.step),
        schedule_(writer.schedule),
        tiling_(*schedule_.tiling),
        type_(step_.terms[0].type()),
        element_(register_type(type_)),
        vec4_(vec4_type(type_)),
        depth_(tiling_.depth * tiling_.slices),
        reduced_(step_.loops_with(Role::reduced)),
        rows_{"row",
              &step_.terms.front(),
              step_.loops_with(Role::row),
              schedule_.loadings[0],
              tiling_.rows,
              tiling_.thread_rows,
              0},
        columns_{"column",
                 &step_.terms.back(),
                 step_.loops_with(Role::column),
                 schedule_.loadings[1],
                 tiling_.columns,
                 tiling_.thread_columns,
                 size_of(rows_)} {}

  void write() {
    const int stage_size = size_of(rows_) + size_of(columns_);
    const int sums_size = tiling_.slices > 1 ? tiling_.slices * tiling_.rows * tiling_.columns : 0;
    out_.line("SHARED {} vec4s[{}];", vec4_, std::max(schedule_.stages * stage_size, sums_size) / 4);
    out_.line("LOCAL {0}* const staged = (LOCAL {0}*)vec4s;", element_);
    find_block();
    out_.line("{} sums[{}][{}];", element_, rows_.each, columns_.each);
    for_each_sum("0");
    for (const Side* side : {&rows_, &columns_}) {
      out_.line("{} {}_loads[{}][{}];", element_, side->name, loads_of(*side), side->loading.width);
      fetch(*side, "0");
    }

    out_.line("#pragma unroll 1");
    out_.line("for (index done = 0; done < {}; done += {}) {{", out_.count(reduced_), depth_);
    out_.line("LOCAL {}* const tiles = staged + (int)((uindex)done / {} % {}) * {};", element_, depth_,
              schedule_.stages, stage_size);
    for (const Side* side : {&rows_, &columns_}) stage(*side);
    out_.line("BARRIER;");
    for (const Side* side : {&rows_, &columns_}) fetch(*side, format("done + {}", depth_));
    multiply();
    if (schedule_.stages == 1) out_.line("BARRIER;");
    out_.line("}}");

    if (tiling_.slices > 1) return finish_from_slices();
    finish_from_registers();
  }

 private:
  int size_of(const Side& side) const { return tile_size(tiling_, side.length, side.loading); }
  int pitch_of(const Side& side) const { return line_length(tiling_, side.length, side.loading); }
  int runs_of(const Side& side) const { return side.length * depth_ / side.loading.width; }
  int loads_of(const Side& side) const { return static_cast<int>(divide_up(runs_of(side), schedule_.threads)); }

  void open_unrolled(std::string_view index, int count, int step = 1) {
    out_.line("#pragma unroll");
    out_.line("for (int {0} = 0; {0} < {1}; {0} += {2}) {{", index, count, step);
  }
  void close(int loops = 1) {
    for (; loops > 0; --loops) out_.line("}}");
  }

  void for_each_sum(const string& value) {
    open_unrolled("i", rows_.each);
    open_unrolled("j", columns_.each);
    out_.line("sums[i][j] = {};", value);
    close(2);
  }

  // Neighbouring groups share their rows, and neighbouring threads too.
  void find_block() {
    string group = out_.let("uindex", "GROUP");
    string thread = "THREAD";
    for (const Side* side : {&columns_, &rows_}) {
      const string blocks =
          out_.let("uindex", format("({} + {}) / {}", out_.count(side->loops), side->length - 1, side->length));
      out_.line("const index first_{} = {} % {} * {};", side->name, group, blocks, side->length);
      out_.line("const int {}_thread = {} % {};", side->name, thread, side->threads());
      group = out_.let("uindex", format("{} / {}", group, blocks));
      thread = out_.let("u32", format("{} / {}", thread, side->threads()));
    }
    out_.line("const int slice = {};", tiling_.slices > 1 ? thread : "0");
    batch_ = out_.locate(out_.origin(), step_.loops_with(Role::batch), group);
  }

  // Where a thread's row or column number `index` lies in the block. Threads interleave, in whatever units they read
  // shared memory, so that they read different banks.
  static string position(const Side& side, std::string_view index) {
    return side.loading.is_along_depth
               ? format("({} * {} + {}_thread)", index, side.threads(), side.name)
               : format("(({0} / 4 * {1} + {2}_thread) * 4 + {0} % 4)", index, side.threads(), side.name);
  }

  // Past the end of the rows or columns, the last ones stand in. Their sums are never stored.
  Indices locate(const Indices& at, const Side& side, const string& in_block, int width) {
    const string wanted = format("first_{} + {}", side.name, in_block);
    const std::optional<int64_t> count = out_.known_count(side.loops);
    const bool is_even = count && *count % side.length == 0;
    return out_.locate(at, side.loops,
                       is_even ? wanted : format("min({}, (index){} - {})", wanted, out_.count(side.loops), width));
  }

  // A loop over the runs of a tile that this thread moves. Each is at `along` on line number `line` of shared memory.
  void open_loads(const Side& side) {
    const int in_line = (side.loading.is_along_depth ? depth_ : side.length) / side.loading.width;
    const int threads = schedule_.threads;
    open_unrolled("load", loads_of(side));
    if (in_line <= threads) {
      out_.line("const int line = THREAD / {} + load * {};", in_line, threads / in_line);
      out_.line("const int along = THREAD % {} * {};", in_line, side.loading.width);
    } else {
      out_.line("const int line = load / {};", in_line / threads);
      out_.line("const int along = (load % {} * {} + THREAD) * {};", in_line / threads, threads, side.loading.width);
    }
  }
  string has_load(const Side& side) const {
    return runs_of(side) < schedule_.threads ? format("THREAD < {}", runs_of(side)) : "true";
  }

  void fetch(const Side& side, const string& done) {
    const auto [is_along_depth, width] = side.loading;
    open_loads(side);
    const string term = out_.let("index", format("{} + {}", done, is_along_depth ? "along" : "line"));
    const Indices at = locate(batch_, side, is_along_depth ? "line" : "along", is_along_depth ? 1 : width);
    for (int element = 0; element < width; ++element) out_.line("{}_loads[load][{}] = 0;", side.name, element);
    out_.line("if ({} && {} < {}) {{", has_load(side), term, out_.count(reduced_));
    const Run run = KernelWriter::run_along(is_along_depth ? reduced_ : side.loops, width);
    const Values values = out_.evaluate(*side.term, out_.locate(at, reduced_, term), run);
    for (int element = 0; element < width; ++element) {
      out_.line("{}_loads[load][{}] = {};", side.name, element, values[element]);
    }
    close(2);
  }

  void stage(const Side& side) {
    open_loads(side);
    const string loaded = format("{}_loads[load]", side.name);
    const string address = format("tiles + {} + line * {} + along", side.start, pitch_of(side));
    if (side.loading.width == 1) {
      out_.line("if ({}) *({}) = {}[0];", has_load(side), address, loaded);
    } else {
      const string vec4 = out_.let(vec4_, format("{{{0}[0], {0}[1], {0}[2], {0}[3]}}", loaded));
      out_.line("if ({}) *(LOCAL {}*)({}) = {};", has_load(side), vec4_, address, vec4);
    }
    close();
  }

  // Four terms of each of the thread's rows or columns, in loads of four whichever way the tile lies.
  void read_factors(const Side& side) {
    const bool is_along_depth = side.loading.is_along_depth;
    out_.line("{} {}s[{}][4];", element_, side.name, side.each);
    open_unrolled("k", is_along_depth ? 1 : 4);
    open_unrolled("i", side.each, is_along_depth ? 1 : 4);
    const string term = format("(slice * {} + first + k)", tiling_.depth);
    const string offset = is_along_depth ? format("{} * {} + {}", position(side, "i"), pitch_of(side), term)
                                         : format("{} * {} + {}", term, pitch_of(side), position(side, "i"));
    const string vec4 = out_.let(vec4_, format("*(LOCAL {}*)(tiles + {} + {})", vec4_, side.start, offset));
    for (int element = 0; const char* member : {"x", "y", "z", "w"}) {
      const string at = is_along_depth ? format("[i][{}]", element) : format("[i + {}][k]", element);
      out_.line("{}s{} = {}.{};", side.name, at, vec4, member);
      ++element;
    }
    close(2);
  }

  void multiply() {
    open_unrolled("first", tiling_.depth, 4);
    read_factors(rows_);
    read_factors(columns_);
    open_unrolled("k", 4);
    for_each_sum(multiply_add_text(type_, "rows[i][k]", "columns[j][k]", "sums[i][j]"));
    close(2);
  }

  void write_epilogue(const string& row, const string& column, const Values& totals) {
    const Indices at = locate(locate(batch_, rows_, row, 1), columns_, column, schedule_.width);
    out_.write_epilogue(at, KernelWriter::run_along(columns_.loops, schedule_.width), {totals},
                        format("first_row + {} < {} && first_column + {} < {}", row, out_.count(rows_.loops), column,
                               out_.count(columns_.loops)));
  }

  void finish_from_registers() {
    open_unrolled("i", rows_.each);
    open_unrolled("j", columns_.each, schedule_.width);
    Values totals;
    for (int element = 0; element < schedule_.width; ++element) totals.push_back(format("sums[i][j + {}]", element));
    write_epilogue(position(rows_, "i"), position(columns_, "j"), totals);
    close(2);
  }

  // The slices' sums meet in shared memory, and all threads share out the adding and the epilogue.
  void finish_from_slices() {
    const int area = tiling_.rows * tiling_.columns;
    const int width = schedule_.width;
    if (schedule_.stages > 1) out_.line("BARRIER;");
    open_unrolled("i", rows_.each);
    open_unrolled("j", columns_.each);
    out_.line("staged[slice * {} + {} * {} + {}] = sums[i][j];", area, position(rows_, "i"), tiling_.columns,
              position(columns_, "j"));
    close(2);
    out_.line("BARRIER;");

    open_unrolled("first", area, schedule_.threads * width);
    out_.line("const int wanted = first + THREAD * {};", width);
    out_.line("if (wanted < {}) {{", area);
    Values totals;
    for (int element = 0; element < width; ++element) totals.push_back(out_.variable(element_, "0"));
    open_unrolled("other", tiling_.slices);
    for (int element = 0; element < width; ++element) {
      const string part = format("staged[other * {} + wanted + {}]", area, element);
      out_.line("{} = {};", totals[element], combined(ir::Combiner::sum, type_, totals[element], part));
    }
    close();
    write_epilogue(format("wanted / {}", tiling_.columns), format("wanted % {}", tiling_.columns), totals);
    close(2);
  }

  KernelWriter& out_;
  const Step& step_;
  const Schedule& schedule_;
  const Tiling& tiling_;
  DataType type_;
  std::string_view element_;
  std::string_view vec4_;
  int depth_;  // Of a tile.
  std::vector<int> reduced_;
  Side rows_;
  Side columns_;
  Indices batch_;
};

}  // namespace

void write_tiles(KernelWriter& writer) { TileWriter(writer).write(); }

}  // namespace weft::gpu
