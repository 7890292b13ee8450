// Attention with an online softmax. For each tile of keys, a group multiplies its queries by them, turns those scores
// into weights, and adds the weights times the values to sums that it rescales as the greatest score grows.
//
// The scores pass through shared memory, where each query has a team of threads. So the products are the matmul's own,
// of either kind, and masks are read in runs.
#include <algorithm>
#include <cmath>

#include "backends/gpu/attention_tiles.h"
#include "backends/gpu/source/block_sums.h"
#include "backends/gpu/source/lanes.h"
#include "backends/gpu/source/scalars.h"
#include "backends/gpu/source/tile_loader.h"
#include "base/vectors.h"

namespace weft::gpu {
namespace {

using std::string;

string real_text(double number) { return literal_text(Scalar::from_real(float32, number)); }

class AttentionWriter {
 public:
  explicit AttentionWriter(KernelWriter& writer)
      : out_(writer),
        step_(writer.step),
        schedule_(writer.schedule),
        keys_(step_.loops_with(Role::reduced)),
        features_(step_.loops_with(Role::feature)),
        block_(writer, *schedule_.tiling),
        tiles_(schedule_.tile_type, block_.tiling.rows, block_.tiling.depth, out_.known_count(features_).value(),
               out_.known_count(block_.columns).value(), schedule_.loadings),
        team_{schedule_.threads / block_.tiling.rows, 1},
        has_ranges_(step_.terms.size() > Step::key_begin),
        queries_loader_(writer, step_.terms[Step::query], tiles_.query, {block_.batch, block_.rows, features_}),
        keys_loader_(writer, step_.terms[Step::key], tiles_.key, {block_.batch, keys_, features_, has_ranges_}),
        values_loader_(writer, step_.terms[Step::value], tiles_.value,
                       {block_.batch, block_.columns, keys_, has_ranges_}) {}

  void write() {
    const int keys = tiles_.key.side;
    out_.line("const int query = THREAD / {};", team_.count);
    query_ = block_.locate_row(out_, "query");
    out_.await_inputs();
    find_keys();
    queries_loader_.start("block", block_.first_row, "0", out_.count(features_));
    start_keys("begin");
    start_values("begin");
    queries_loader_.finish("block");
    out_.line("float greatest = {}, weights = 0;", real_text(-HUGE_VAL));
    corrections_ = out_.shared_array("float", tiles_.query.side);
    BlockSums weighted(out_, tiles_.weighting, tiles_.weights, tiles_.value);

    out_.line("#pragma unroll 1");
    out_.line("for (index done = begin; done < end; done += {}) {{", keys);
    await(keys_loader_, tiles_.key_start());
    BlockSums scores(out_, tiles_.scoring, tiles_.query, tiles_.key);
    scores.add("block", in_block(tiles_.key_start()));
    scores.store(in_block(tiles_.scores_start()), tiles_.scores_pitch(), [](const string& column) { return column; });
    out_.line("BARRIER;");
    const string next = out_.let("index", format("done + {}", keys));
    start_keys(next);
    weigh(modified_scores());
    await(values_loader_, tiles_.value_start());
    weighted.scale_rows(corrections_);
    weighted.add(in_block(tiles_.weights_start()), in_block(tiles_.value_start()));
    out_.line("BARRIER;");
    start_values(next);
    out_.close();
    finish(weighted);
  }

 private:
  static string in_block(int start) { return format("block + {}", start); }
  bool copies() const { return std::ranges::any_of(schedule_.loadings, &Loading::is_copied); }
  // float16 has no room to scale its weights, nor values large enough to need that.
  bool scales_weights() const { return tiles_.weights.type != float16; }

  // Sets `begin` and `end` to the range that holds those of all the head's queries. A narrower one would hide a value
  // that is not finite from queries that give it a weight of 0, and so must get NaN.
  void join_ranges() {
    const auto limit = [&](Step::Term term, const Indices& at) {
      return out_.let("index", out_.evaluate(step_.terms[term], at)[0]);
    };
    out_.line("const index own_begin = {};", limit(Step::key_begin, query_));
    out_.line("const index own_end = {};", limit(Step::key_end, query_));
    out_.line("begin = own_begin, end = own_end;");
    out_.line("for (index other = THREAD; other < {}; other += {}) {{", out_.count(block_.rows), schedule_.threads);
    const Indices at = out_.locate(block_.batch, block_.rows, "other");
    const string begin = limit(Step::key_begin, at);
    out_.line("begin = min(begin, {}), end = max(end, {});", begin, limit(Step::key_end, at));
    out_.close();
    const DataType type = schedule_.needs_64_bits ? int64 : int32;
    share(out_, {schedule_.threads, 1}, ir::Combiner::min, type, {"begin"});
    share(out_, {schedule_.threads, 1}, ir::Combiner::max, type, {"end"});
  }

  // The group's keys are from `begin` to `end`, and its query's own from `own_begin` to `own_end`.
  void find_keys() {
    out_.line("index begin = 0, end = {};", out_.count(keys_));
    if (has_ranges_) join_ranges();
    if (schedule_.splits == 1) return;
    const int unit = tiles_.key.side * schedule_.splits;
    const string each =
        out_.let("index", format("(max(end - begin, (index)0) + {}) / {} * {}", unit - 1, unit, tiles_.key.side));
    out_.line("begin += {} * {}, end = min(begin + {}, end);", out_.split(), each, each);
  }

  void start_keys(const string& first) {
    out_.line("if ({} < end) {{", first);
    keys_loader_.start(in_block(tiles_.key_start()), first, "0", out_.count(features_));
    out_.close();
    if (copies()) out_.line("COMMIT_COPIES;");
  }

  void start_values(const string& first) {
    out_.line("if ({} < end) {{", first);
    values_loader_.start(in_block(tiles_.value_start()), "0", first, "end");
    out_.close();
    if (copies()) out_.line("COMMIT_COPIES;");
  }

  // Keys and values are started in turn, so one later tile may still be on its way.
  void await(TileLoader& loader, int start) {
    loader.finish(in_block(start));
    if (copies()) out_.line("AWAIT_COPIES(1);");
    out_.line("BARRIER;");
  }

  int run_width() const { return std::min(tiles_.key.side / team_.count, 4); }
  int runs() const { return tiles_.key.side / team_.count / run_width(); }
  // Where this thread's run of that number starts in the tile.
  string run_start(int number) const {
    return format("({} + {}) * {}", number * team_.count, team_.lane(), run_width());
  }

  Values modified_scores() {
    const int width = std::min(schedule_.key_width, run_width());
    const std::optional<int64_t> count = out_.known_count(keys_);
    const bool is_even = count && *count % tiles_.key.side == 0 && !has_ranges_;
    Values scores;
    for (int number = 0; number < runs(); ++number) {
      const string pointer = format("(LOCAL float*)({}) + query * {} + {}", in_block(tiles_.scores_start()),
                                    tiles_.scores_pitch(), run_start(number));
      const Values products = out_.load(Space::shared, pointer, float32, run_width());
      for (int part = 0; part < run_width(); part += width) {
        const string key = out_.let("index", format("done + {} + {}", run_start(number), part));
        const Indices at = locate_within(out_, query_, keys_, key, width, is_even);
        const string is_seen =
            is_even
                ? "1"
                : format("{0} < end{1}", key, has_ranges_ ? format(" && {0} >= own_begin && {0} < own_end", key) : "");
        const Values some(products.begin() + part, products.begin() + part + width);
        for (const string& score : out_.evaluate(step_.terms[Step::score], at, run_along(keys_, width), {some}))
          scores.push_back(out_.let("float", format("{} ? {} : {}", is_seen, score, real_text(-HUGE_VAL))));
      }
    }
    return scores;
  }

  // A score of NaN or infinity makes the sum of the weights NaN. It is kept out of the weighted sums, which then still
  // tell whether the values are finite.
  void weigh(const Values& scores) {
    const string most = out_.variable("float", "greatest");
    for (const string& score : scores) out_.line("{0} = fmax({0}, {1});", most, score);
    share(out_, team_, ir::Combiner::max, float32, {most});
    const string shift = out_.let("float", format("{0} == {1} ? 0.0f : {0}", most, real_text(-HUGE_VAL)));
    const string correction = out_.let("float", format("exp(greatest - {})", shift));
    out_.line("greatest = {}, weights *= {};", most, correction);
    out_.line("if ({} == 0) {}[query] = fmax({}, 0.0f);", team_.lane(), corrections_, correction);
    const Tile& tile = tiles_.weights;
    for (int number = 0; number < runs(); ++number) {
      Values run;
      for (const string& score : std::span(scores).subspan(static_cast<size_t>(number) * run_width(), run_width())) {
        const string weight =
            out_.let("float", is_narrow_float(tile.type) ? format("quick_exp2(({} - {}) * 1.44269502f)", score, shift)
                                                         : format("exp({} - {})", score, shift));
        out_.line("weights += {};", weight);
        const string kept =
            format("fmax({}, 0.0f) * {}", weight, real_text(scales_weights() ? Step::weighted_scale : 1));
        run.push_back(out_.stored(tile.type, out_.let("float", kept)));
      }
      out_.store(Space::shared,
                 format("(LOCAL {}*)({}) + query * {} + {}", stored_type(tile.type), in_block(tiles_.weights_start()),
                        tile.pitch(), run_start(number)),
                 tile.type, run);
    }
  }

  void finish(BlockSums& weighted) {
    share(out_, team_, ir::Combiner::sum, float32, {"weights"});
    const string maxima = out_.shared_array("float", tiles_.query.side);
    const string sums = out_.shared_array("float", tiles_.query.side);
    out_.line("if ({} == 0) {}[query] = greatest, {}[query] = weights;", team_.lane(), maxima, sums);
    if (copies()) out_.line("AWAIT_COPIES(0);");  // The queries, if there were no keys.
    out_.line("BARRIER;");
    block_.finish(out_, weighted, [&](const string& row, Values run) {
      for (string& sum : run)
        sum = out_.let("float", format("{} * {}", sum, real_text(scales_weights() ? 1 : Step::weighted_scale)));
      return std::vector<Values>{
          {out_.let("float", format("{}[{}]", maxima, row))}, {out_.let("float", format("{}[{}]", sums, row))}, run};
    });
  }

  KernelWriter& out_;
  const Step& step_;
  const Schedule& schedule_;
  std::vector<int> keys_;
  std::vector<int> features_;
  Block block_;
  AttentionTiles tiles_;
  Lanes team_;
  bool has_ranges_;
  TileLoader queries_loader_;
  TileLoader keys_loader_;
  TileLoader values_loader_;
  Indices query_;
  string corrections_;  // By which each query's weighted sums shrink in this tile.
};

}  // namespace

void write_attention(KernelWriter& writer) { AttentionWriter(writer).write(); }

}  // namespace weft::gpu
