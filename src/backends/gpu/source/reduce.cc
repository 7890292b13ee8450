#include <algorithm>

#include "backends/gpu/source/lanes.h"
#include "backends/gpu/source/scalars.h"
#include "base/arithmetic.h"
#include "base/vectors.h"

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
        run_(run_along(schedule_.is_along_reduced ? reduced_ : step_.kept_loops(), schedule_.width)),
        results_each_(schedule_.is_along_reduced ? 1 : schedule_.width),
        thread_(index_thread(writer, results_each_)) {}

  void write() {
    if (schedule_.prefetches) prefetch();
    out_.await_inputs();
    for (size_t pass = 0; pass < step_.combiners.size(); ++pass) write_pass(pass);
    if (step_.kind == Step::Kind::rows) {
      const Indices at = open_terms("0", trips());
      out_.store_results(out_.results(at, run_, totals_, format("{} && has_term", thread_.has_result)));
      out_.close();
    } else {
      const string condition = format("{} && {} == 0", thread_.has_result, thread_.lanes.lane());
      out_.store_results(out_.results(thread_.at, {run_.loop, results_each_}, totals_, condition));
    }
  }

 private:
  int terms_each() const { return schedule_.width / results_each_; }
  int terms_a_trip() const { return terms_each() * schedule_.lanes * schedule_.splits; }
  string trips() { return format("({} + {}) / {}", out_.count(reduced_), terms_a_trip() - 1, terms_a_trip()); }

  bool is_short() const {
    const std::optional<int64_t> terms = out_.known_count(reduced_);
    return terms && divide_up(*terms, terms_a_trip()) <= std::min(96 / schedule_.width, 32);
  }

  // A loop over this lane's share of the terms. Past their end the last ones stand in, so that no branch keeps the
  // loads of one trip from those of the next.
  Indices open_terms(const string& first_trip, const string& last_trip) {
    const std::optional<int64_t> terms = out_.known_count(reduced_);
    out_.line("#pragma unroll{}",
              is_short() ? "" : format(" {}", schedule_.is_specialised ? std::min(32 / schedule_.width, 8) : 1));
    out_.line("for (index trip = {}; trip < {}; ++trip) {{", first_trip, last_trip);
    out_.line("const index term = ((trip * {} + {}) * {} + {}) * {};", schedule_.splits, out_.split(), schedule_.lanes,
              thread_.lanes.lane(), terms_each());
    const bool is_even = terms_a_trip() == terms_each() || (terms && *terms % terms_a_trip() == 0);
    out_.line("const int has_term = {};", is_even ? "1" : format("term < {}", out_.count(reduced_)));
    return out_.locate(thread_.at, reduced_, format("has_term ? term : {} - {}", out_.count(reduced_), terms_each()));
  }

  void prefetch() {
    if (step_.kind != Step::Kind::rows) out_.prefetch(step_.epilogue, thread_.at);
    if (!is_short() || step_.terms.empty()) return;
    const Indices at = open_terms("0", trips());
    for (const Formula& term : step_.kind == Step::Kind::rows ? std::span(&step_.epilogue, 1) : step_.terms)
      out_.prefetch(term, at);
    out_.close();
  }

  DataType type_of(size_t pass) const { return step_.terms[pass].type(); }

  Values start_totals(size_t pass) {
    Values totals;
    for (int result = 0; result < results_each_; ++result) {
      totals.push_back(
          out_.variable(register_type(type_of(pass)), literal_text(identity(step_.combiners[pass], type_of(pass)))));
    }
    return totals;
  }

  void combine(size_t pass, const string& total, const string& value) {
    out_.line("{} = {};", total, combined(step_.combiners[pass], type_of(pass), total, value));
  }

  void add_terms(size_t pass, const Values& totals, const string& first_trip, const string& last_trip) {
    const Indices at = open_terms(first_trip, last_trip);
    const Values terms = out_.evaluate(step_.terms[pass], at, run_, totals_);
    const Values factors = step_.kind == Step::Kind::matmul ? out_.evaluate(step_.terms[1], at, run_) : Values();
    Values next;
    for (const string& total : totals) next.push_back(out_.variable(register_type(type_of(pass)), total));
    for (int element = 0; element < run_.width; ++element) {
      const string& total = next[element % results_each_];
      if (factors.empty()) {
        combine(pass, total, terms[element]);
      } else {
        out_.line("{} = {};", total, multiply_add_text(type_of(pass), terms[element], factors[element], total));
      }
    }
    for (int result = 0; result < results_each_; ++result)
      out_.line("{0} = has_term ? {1} : {0};", totals[result], next[result]);
    out_.close();
  }

  void write_pass(size_t pass) {
    constexpr int block_length = 256;
    const Values totals = start_totals(pass);
    if (schedule_.is_long) {
      out_.line("for (index first = 0; first < {}; first += {}) {{", trips(), block_length);
      const Values parts = start_totals(pass);
      add_terms(pass, parts, "first", out_.let("index", format("min(first + {}, {})", block_length, trips())));
      for (int result = 0; result < results_each_; ++result) combine(pass, totals[result], parts[result]);
      out_.close();
    } else {
      add_terms(pass, totals, "0", trips());
    }
    share(out_, thread_.lanes, step_.combiners[pass], type_of(pass), totals);
    totals_.push_back(totals);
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

void write_reduce(KernelWriter& writer) { ReduceWriter(writer).write(); }

}  // namespace weft::gpu
