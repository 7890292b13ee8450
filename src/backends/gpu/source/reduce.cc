#include <algorithm>

#include "backends/gpu/source/kernel_writer.h"
#include "backends/gpu/source/scalars.h"
#include "base/arithmetic.h"

namespace weft::gpu {
namespace {

using std::string;

class ReduceWriter {
 public:
  explicit ReduceWriter(KernelWriter& writer)
      : out_(writer),
        step_(writer.step),
        schedule_(writer.schedule),
        reduced_(step_.loops_with(Role::reduced)),
        run_(KernelWriter::run_along(schedule_.is_along_reduced ? reduced_ : step_.kept_loops(), schedule_.width)),
        results_each_(schedule_.is_along_reduced ? 1 : schedule_.width),
        thread_(index_thread(writer, results_each_)) {}

  void write() {
    for (size_t pass = 0; pass < step_.combiners.size(); ++pass) write_pass(pass);
    if (step_.kind == Step::Kind::rows) {
      open_terms("0", trips());
      out_.write_epilogue(term_indices(), run_, totals_, thread_.has_result);
      close_terms();
    } else {
      out_.write_epilogue(thread_.at, {run_.loop, results_each_}, totals_,
                          format("{} && {} == 0", thread_.has_result, thread_.lane));
    }
  }

 private:
  int terms_each() const { return schedule_.width / results_each_; }
  int terms_a_trip() const { return terms_each() * schedule_.lanes; }
  string trips() { return format("({} + {}) / {}", out_.count(reduced_), terms_a_trip() - 1, terms_a_trip()); }

  // A loop over this lane's share of the terms.
  void open_terms(const string& first_trip, const string& last_trip) {
    constexpr int most_unrolled = 32;
    const std::optional<int64_t> terms = out_.known_count(reduced_);
    const bool is_short = terms && divide_up(*terms, terms_a_trip()) <= most_unrolled / terms_each();
    out_.line("#pragma unroll{}", is_short ? "" : (schedule_.is_specialised ? " 8" : " 1"));
    out_.line("for (index trip = {}; trip < {}; ++trip) {{", first_trip, last_trip);
    out_.line("const index term = (trip * {} + {}) * {};", schedule_.lanes, thread_.lane, terms_each());
    const bool is_even = terms_a_trip() == terms_each() || (terms && *terms % terms_a_trip() == 0);
    out_.line("{}{{", is_even ? "" : format("if (term < {}) ", out_.count(reduced_)));
  }
  Indices term_indices() { return out_.locate(thread_.at, reduced_, "term"); }
  void close_terms() {
    out_.line("}}");
    out_.line("}}");
  }

  Values start_totals(size_t pass) {
    const DataType type = step_.terms[pass].type();
    Values totals;
    for (int result = 0; result < results_each_; ++result) {
      totals.push_back(out_.variable(register_type(type), literal_text(identity(step_.combiners[pass], type))));
    }
    return totals;
  }

  void combine(size_t pass, const string& total, const string& value) {
    out_.line("{} = {};", total, combined(step_.combiners[pass], step_.terms[pass].type(), total, value));
  }

  void add_terms(size_t pass, const Values& totals, const string& first_trip, const string& last_trip) {
    open_terms(first_trip, last_trip);
    const Indices at = term_indices();
    const Values terms = out_.evaluate(step_.terms[pass], at, run_, totals_);
    const Values factors = step_.kind == Step::Kind::matmul ? out_.evaluate(step_.terms[1], at, run_) : Values();
    for (int element = 0; element < run_.width; ++element) {
      const string& total = totals[element % results_each_];
      if (factors.empty()) {
        combine(pass, total, terms[element]);
      } else {
        out_.line("{} = {};", total, multiply_add_text(step_.terms[0].type(), terms[element], factors[element], total));
      }
    }
    close_terms();
  }

  void write_pass(size_t pass) {
    constexpr int block_length = 256;
    const Values totals = start_totals(pass);
    if (schedule_.is_long) {
      out_.line("for (index block = 0; block < {}; block += {}) {{", trips(), block_length);
      const Values parts = start_totals(pass);
      add_terms(pass, parts, "block", out_.let("index", format("min(block + {}, {})", block_length, trips())));
      for (int result = 0; result < results_each_; ++result) combine(pass, totals[result], parts[result]);
      out_.line("}}");
    } else {
      add_terms(pass, totals, "0", trips());
    }
    if (schedule_.lanes > 1) share(pass, totals);
    totals_.push_back(totals);
  }

  // Gives every lane the combination of all lanes' totals. Each round leaves a sixteenth as many, and the last is done
  // by all, so that it needs no further barrier.
  void share(size_t pass, const Values& totals) {
    constexpr int radix = 16;
    const std::string_view type = register_type(step_.terms[pass].type());
    out_.line("SHARED {} totals{}[{}][{}];", type, pass, results_each_, schedule_.threads);
    const string first = out_.let("int", format("THREAD - {} * {}", thread_.lane, thread_.lane_distance));
    const auto gather = [&](const string& start, int count, int spacing) {
      for (int result = 0; result < results_each_; ++result) {
        out_.line("{} = totals{}[{}][{}];", totals[result], pass, result, start);
        out_.line("#pragma unroll");
        out_.line("for (int other = 1; other < {}; ++other) {{", count);
        const int distance = spacing * thread_.lane_distance;
        combine(pass, totals[result],
                out_.let(type, format("totals{}[{}][{} + other * {}]", pass, result, start, distance)));
        out_.line("}}");
      }
    };
    const auto publish = [&] {
      for (int result = 0; result < results_each_; ++result) {
        out_.line("totals{}[{}][THREAD] = {};", pass, result, totals[result]);
      }
    };
    publish();
    out_.line("BARRIER;");
    if (schedule_.lanes > radix) {
      out_.line("if ({} < {}) {{", thread_.lane, schedule_.lanes / radix);
      gather("THREAD", radix, schedule_.lanes / radix);
      publish();
      out_.line("}}");
      out_.line("BARRIER;");
    }
    static_assert(max_group_size <= radix * radix);
    gather(first, schedule_.lanes > radix ? schedule_.lanes / radix : schedule_.lanes, 1);
  }

  KernelWriter& out_;
  const Step& step_;
  const Schedule& schedule_;
  std::vector<int> reduced_;
  Run run_;
  int results_each_;
  ThreadIndex thread_;
  std::vector<Values> totals_;
};

}  // namespace

ThreadIndex index_thread(KernelWriter& writer, int results_each) {
  const Schedule& schedule = writer.schedule;
  const int slots = schedule.threads / schedule.lanes;
  const bool lanes_adjoin = schedule.is_along_reduced;
  const string slot = lanes_adjoin ? format("THREAD / {}", schedule.lanes) : format("THREAD % {}", slots);
  const string lane = lanes_adjoin ? format("THREAD % {}", schedule.lanes) : format("THREAD / {}", slots);
  const std::vector<int> kept = writer.step.kept_loops();
  const string position = writer.let("index", format("((index)GROUP * {} + {}) * {}", slots, slot, results_each));
  const string has_result = writer.let("int", format("{} < {}", position, writer.count(kept)));
  // A thread without a result must still come to every barrier.
  const string valid = format("{} ? {} : {} - {}", has_result, position, writer.count(kept), results_each);
  return {writer.locate(writer.origin(), kept, valid), has_result, schedule.lanes > 1 ? writer.let("int", lane) : "0",
          lanes_adjoin ? 1 : slots};
}

void write_reduce(KernelWriter& writer) { ReduceWriter(writer).write(); }

}  // namespace weft::gpu
