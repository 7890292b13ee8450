// Operators that sum, on data that defeats the textbook formulas: millions of terms, large means and wide gaps.
#include "accuracy/sums.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "accuracy/error.h"
#include "base/format.h"
#include "harness/backends.h"
#include "harness/trial.h"

namespace weft::accuracy {
namespace {

using harness::Array;
using Line = std::vector<double>;

// Lines of terms, each spread evenly over mean ± spread, in a tensor of shape [1, lines, length, 1] or, so that
// engines also sum across memory, [1, length, 1, lines].
struct Terms {
  int64_t lines;
  int64_t length;
  bool is_interleaved;
  double mean;
  double spread;

  std::vector<int64_t> shape() const {
    return is_interleaved ? std::vector<int64_t>{1, length, 1, lines} : std::vector<int64_t>{1, lines, length, 1};
  }
  int axis() const { return is_interleaved ? 1 : 2; }
  InputLayout layout() const { return is_interleaved ? InputLayout::nhwc : InputLayout::nchw; }
  int64_t position(int64_t line, int64_t index, int64_t count) const {
    return is_interleaved ? index * lines + line : line * count + index;
  }
};

struct Exact {
  double value;
  double scale = 0;  // See ulp_error.
};

struct Subject {
  std::string name;
  std::function<Operand(GraphBuilder&, Operand)> build;
  std::function<std::vector<Exact>(const Line&)> exact;
};

double total(const Line& line, double (*term)(double)) {
  double sum = 0;
  for (const double x : line) sum += term(x);
  return sum;
}

double itself(double x) { return x; }
double square(double x) { return x * x; }

// The largest term, and the sum of e^(x - largest).
std::pair<double, double> exponentials(const Line& line) {
  const double peak = *std::ranges::max_element(line);
  double sum = 0;
  for (const double x : line) sum += std::exp(x - peak);
  return {peak, sum};
}

class SumAccuracy : public testing::TestWithParam<std::string> {
 protected:
  void check(const Terms& terms, const std::vector<Subject>& subjects, const SumBound& bound) {
    Array input({float32, terms.shape()});
    std::vector<Line> lines(terms.lines, Line(terms.length));
    std::minstd_rand random(1);
    for (int64_t line = 0; line < terms.lines; ++line) {
      for (int64_t index = 0; index < terms.length; ++index) {
        const Scalar x = Scalar::from_real(float32, terms.mean + terms.spread * (random() * 0x1p-30 - 1));
        lines[line][index] = x.real();
        input.set(terms.position(line, index, terms.length), x);
      }
    }
    for (const auto& [name, build, exact] : subjects) {
      harness::Trial trial(GetParam(), harness::Feed::inputs);
      const Array output = std::move(trial.run({{"y", build(trial.builder, trial.add("x", input))}})[0]);
      Worst worst;
      for (int64_t line = 0; line < terms.lines; ++line) {
        const std::vector<Exact> results = exact(lines[line]);
        for (int64_t index = 0, count = std::ssize(results); index < count; ++index) {
          const auto [value, scale] = results[index];
          worst.note(ulp_error(float32, output[terms.position(line, index, count)].real(), value, scale), value);
        }
      }
      EXPECT_LE(worst.error, bound.bound) << format("{} of {} along axis {}, on {} ± {}, where it should give {}", name,
                                                    input.descriptor, terms.axis(), terms.mean, terms.spread, worst.at);
      worst_ = std::max(worst_, worst.error);
    }
  }

  void TearDown() override { RecordProperty("ulp", format("{:.3f}", worst_)); }

 private:
  double worst_ = 0;
};

// Short, ordinary and very long lines in both layouts. The long ones, which take the time, get only the first data.
std::vector<Terms> trials(std::initializer_list<std::pair<double, double>> means_and_spreads, int64_t longest) {
  std::vector<Terms> all;
  for (const bool is_interleaved : {false, true}) {
    const int lines = is_interleaved ? 2 : 1;
    const auto [first_mean, first_spread] = *means_and_spreads.begin();
    all.push_back({lines, longest / lines, is_interleaved, first_mean, first_spread});
    for (const auto& [mean, spread] : means_and_spreads) {
      all.insert(all.end(), {{37, 5, is_interleaved, mean, spread}, {19, 771, is_interleaved, mean, spread}});
    }
  }
  return all;
}

TEST_P(SumAccuracy, Sums) {
  // Equal terms are the worst case, for their rounding errors all point one way.
  for (const Terms& terms : trials({{0.1, 0}, {0, 1}, {1e6, 1}, {1e-15, 1e-15}}, 2'000'003)) {
    const auto reduction = [&](const char* name, const std::function<Exact(const Line&)>& exact) {
      return Subject{name,
                     [name, &terms](GraphBuilder& builder, Operand x) {
                       return builder.apply(name, {{"input", x}}, {{"axes", {terms.axis()}}})[0];
                     },
                     [exact](const Line& line) { return std::vector{exact(line)}; }};
    };
    const auto mean = [](const Line& line) {
      return Exact{total(line, itself) / line.size(), total(line, std::fabs) / line.size()};
    };
    Subject pool = reduction("averagePool2d", mean);
    pool.build = [&](GraphBuilder& builder, Operand x) {
      return builder.average_pool2d(x, {.layout = terms.layout()});
    };
    check(terms,
          {reduction("reduceSum", [](const Line& line) { return Exact{total(line, itself), total(line, std::fabs)}; }),
           reduction("reduceMean", mean),
           reduction("reduceL1", [](const Line& line) { return Exact{total(line, std::fabs)}; }),
           reduction("reduceL2", [](const Line& line) { return Exact{std::sqrt(total(line, square))}; }),
           reduction("reduceSumSquare", [](const Line& line) { return Exact{total(line, square)}; }), pool},
          sum_bound);
  }
}

TEST_P(SumAccuracy, RunningSums) {
  const auto exact = [](const Line& line) {
    std::vector<Exact> sums(line.size());
    Exact sum{0};
    for (size_t index = 0; index < line.size(); ++index)
      sums[index] = sum = {sum.value + line[index], sum.scale + std::abs(line[index])};
    return sums;
  };
  for (const Terms& terms : trials({{0.1, 0}, {0, 1}, {1e6, 1}}, 300'007)) {
    const auto build = [&](GraphBuilder& builder, Operand x) { return builder.cumulative_sum(x, terms.axis()); };
    check(terms, {{"cumulativeSum", build, exact}}, running_sum_bound);
  }
}

std::vector<Terms> logits() { return trials({{0, 1}, {5, 0}, {0, 60}, {1e4, 10}, {-1e4, 10}, {0, 3e38}}, 300'007); }

TEST_P(SumAccuracy, Softmax) {
  const auto exact = [](const Line& line) {
    const auto [peak, sum] = exponentials(line);
    std::vector<Exact> shares(line.size());
    for (size_t index = 0; index < line.size(); ++index) {
      const double share = std::exp(line[index] - peak) / sum;
      shares[index] = {share, std::max(share * (1 + peak - line[index]), 0x1p-100)};
    }
    return shares;
  };
  for (const Terms& terms : logits()) {
    const auto build = [&](GraphBuilder& builder, Operand x) { return builder.softmax(x, terms.axis()); };
    check(terms, {{"softmax", build, exact}}, softmax_bound);
  }
}

TEST_P(SumAccuracy, LogSumExp) {
  const auto exact = [](const Line& line) {
    const auto [peak, sum] = exponentials(line);
    return std::vector<Exact>{{peak + std::log(sum), 1}};
  };
  for (const Terms& terms : logits()) {
    const auto build = [&](GraphBuilder& builder, Operand x) {
      return builder.reduce_log_sum_exp(x, {.axes = {terms.axis()}});
    };
    check(terms, {{"reduceLogSumExp", build, exact}}, log_sum_exp_bound);
  }
}

TEST_P(SumAccuracy, NormalizationsWithoutEpsilon) {
  const auto exact = [](Line line) {
    const double mean = total(line, itself) / line.size();
    for (double& x : line) x -= mean;
    const double deviation = std::sqrt(total(line, square) / line.size());
    std::vector<Exact> scores(line.size());
    for (size_t index = 0; index < line.size(); ++index)
      scores[index] = {line[index] / deviation, 1 + std::abs(mean) / deviation};
    return scores;
  };
  for (const Terms& terms : trials({{100, 1}, {0, 1}, {1e4, 1}, {0, 1e-15}, {0, 1e15}}, 300'007)) {
    const auto layer = [&](GraphBuilder& builder, Operand x) {
      // The axis of size 1 makes these the trailing axes, for which engines have a kernel.
      return builder.layer_normalization(x, {.axes = {terms.axis(), terms.axis() + 1}, .epsilon = 0});
    };
    const auto instance = [&](GraphBuilder& builder, Operand x) {
      return builder.instance_normalization(x, {.epsilon = 0, .layout = terms.layout()});
    };
    check(terms, {{"layerNormalization", layer, exact}, {"instanceNormalization", instance, exact}},
          normalization_bound);
  }
}

// Folding the mean into a bias would lose the digits that this keeps.
TEST_P(SumAccuracy, BatchNormalizationOfALargeMean) {
  for (const Terms& terms : trials({{1e6, 10}, {0, 1}}, 1000)) {
    const auto build = [&](GraphBuilder& builder, Operand x) {
      const auto constant = [&](double value) {
        const Array data(float32, {terms.lines}, {value});
        return builder.constant(data.descriptor, data.bytes);
      };
      return builder.batch_normalization(x, constant(terms.mean), constant(7),
                                         {.axis = terms.is_interleaved ? 3 : 1, .epsilon = 0});
    };
    const auto exact = [&](const Line& line) {
      std::vector<Exact> scores(line.size());
      for (size_t index = 0; index < line.size(); ++index)
        scores[index] = {(line[index] - terms.mean) / std::sqrt(7.0)};
      return scores;
    };
    check(terms, {{"batchNormalization", build, exact}}, batch_normalization_bound);
  }
}

INSTANTIATE_TEST_SUITE_P(, SumAccuracy, testing::ValuesIn(harness::engines()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weft::accuracy
