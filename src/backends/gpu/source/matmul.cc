// A group takes a block of rows and columns, and works through the reduced loops a tile at a time. Shared memory is a
// ring of stages: while it multiplies the tiles of one, those of the others are on their way.
#include "backends/gpu/source/block_sums.h"
#include "backends/gpu/source/tile_loader.h"

namespace weft::gpu {
namespace {

using std::string;

class MatmulWriter {
 public:
  explicit MatmulWriter(KernelWriter& writer)
      : out_(writer),
        schedule_(writer.schedule),
        tiling_(*schedule_.tiling),
        depth_(tiling_.tile_depth()),
        reduced_(writer.step.loops_with(Role::reduced)),
        block_(writer, tiling_),
        tiles_{Tile{schedule_.tile_type, tiling_.rows, depth_, schedule_.loadings[0]},
               Tile{schedule_.tile_type, tiling_.columns, depth_, schedule_.loadings[1]}},
        loaders_{TileLoader(writer, writer.step.terms[0], tiles_[0], {block_.batch, block_.rows, reduced_}),
                 TileLoader(writer, writer.step.terms[1], tiles_[1], {block_.batch, block_.columns, reduced_})} {}

  void write() {
    find_terms();
    fill_ring();
    BlockSums sums(out_, tiling_, tiles_[0], tiles_[1]);
    out_.line("int stage = 0, free_stage = {};", tiling_.stages - 1);
    out_.line("#pragma unroll 1");
    out_.line("for (index done = begin; done < end; done += {}) {{", depth_);
    if (copies()) out_.line("AWAIT_COPIES({});", tiling_.stages - 2);
    out_.line("BARRIER;");
    const string next = out_.let("index", format("done + {}", (tiling_.stages - 1) * depth_));
    out_.line("if ({} < end) {{", next);
    for (const int side : {0, 1}) start(side, "free_stage", next);
    out_.close();
    if (copies()) out_.line("COMMIT_COPIES;");
    sums.add(tile(0, "stage"), tile(1, "stage"));
    out_.line("if ({} < end) {{", next);
    for (const int side : {0, 1}) loaders_[side].finish(tile(side, "free_stage"));
    out_.close();
    out_.line("free_stage = stage, stage = stage == {} ? 0 : stage + 1;", tiling_.stages - 1);
    out_.close();
    out_.line("BARRIER;");
    block_.finish(out_, sums, [](const string&, const Values& run) { return std::vector<Values>(1, run); });
  }

 private:
  bool copies() const { return tiles_[0].loading.is_copied || tiles_[1].loading.is_copied; }

  string tile(int side, const string& stage) const {
    return format("block + {} * {} + {}", stage, tiles_[0].bytes() + tiles_[1].bytes(), side * tiles_[0].bytes());
  }

  // Each split has as many whole tiles, but for the last.
  void find_terms() {
    const string count = out_.count(reduced_);
    const string each = out_.let("index", format("({} + {}) / {} * {}", count, depth_ * schedule_.splits - 1,
                                                 depth_ * schedule_.splits, depth_));
    out_.line("const index begin = {} * {}, end = min(begin + {}, (index){});", out_.split(), each, each, count);
  }

  void start(int side, const string& stage, const string& first_term) {
    loaders_[side].start(tile(side, stage), side == 0 ? block_.first_row : block_.first_column, first_term, "end");
  }

  // Weights do not wait for the kernel before.
  void fill_ring() {
    for (const bool is_constant : {true, false}) {
      if (!is_constant) out_.await_inputs();
      for (int stage = 0; stage < tiling_.stages - 1; ++stage) {
        const string first_term = out_.let("index", format("begin + {}", stage * depth_));
        out_.line("if ({} < end) {{", first_term);
        for (const int side : {0, 1}) {
          if (loaders_[side].is_constant() == is_constant) start(side, std::to_string(stage), first_term);
        }
        for (const int side : {0, 1}) {
          if (loaders_[side].is_constant() == is_constant) loaders_[side].finish(tile(side, std::to_string(stage)));
        }
        out_.close();
        if (!is_constant && copies()) out_.line("COMMIT_COPIES;");
      }
    }
  }

  KernelWriter& out_;
  const Schedule& schedule_;
  const Tiling& tiling_;
  int depth_;  // Of a tile.
  std::vector<int> reduced_;
  Block block_;
  std::array<Tile, 2> tiles_;
  std::array<TileLoader, 2> loaders_;
};

}  // namespace

void write_matmul(KernelWriter& writer) { MatmulWriter(writer).write(); }

}  // namespace weft::gpu
