#include "quantize/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

namespace weft::quantize {
namespace {

Quantization spanning(double low, double high) {
  // Any scale holds a tensor of zeros. This one keeps the bias of a layer that reads it precise.
  const double scale = high - low > 1e-20 ? (high - low) / 255 : 0x1p-8;
  return {{static_cast<float>(scale)}, {std::llround(-low / scale) - 128}};
}

}  // namespace

void Histogram::add(std::span<const float> numbers) {
  float least = least_;
  float most = most_;
  for (const float number : numbers) {
    ++counts_[std::bit_cast<uint32_t>(number) >> low_bits];
    least = std::min(least, number);
    most = std::max(most, number);
  }
  least_ = least;
  most_ = most;
}

bool Histogram::is_finite() const {
  for (uint32_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] > 0 && !std::isfinite(std::bit_cast<float>(bin << low_bits))) return false;
  }
  return true;
}

Quantization Histogram::whole_range() const { return spanning(least_, most_); }

Quantization Histogram::best_range() const {
  std::vector<std::pair<double, double>> bins;  // The middle and the count.
  for (uint32_t bin = 0; bin < counts_.size(); ++bin) {
    const auto middle = std::bit_cast<float>((bin << low_bits) | (1U << (low_bits - 1)));
    if (counts_[bin] > 0) bins.emplace_back(std::clamp(middle, least_, most_), counts_[bin]);
  }
  // Rounding costs step^2 / 12 on average, but no more than taking the element to 0.
  const auto error = [&](double low, double high) {
    const double rounding = std::pow((high - low) / 255, 2) / 12;
    double total = 0;
    for (const auto& [x, count] : bins) {
      const double cut = x - std::clamp(x, low, high);
      total += count * (cut * cut + std::min(x * x, rounding));
    }
    return total;
  };
  double low = least_;
  double high = most_;
  double lowest_error = error(low, high);
  const auto consider = [&](double new_low, double new_high) {
    const double its = error(new_low, new_high);
    if (its < lowest_error) std::tie(low, high, lowest_error) = std::tuple(new_low, new_high, its);
  };
  constexpr int shares = 64;
  for (int round = 0; round < 2; ++round) {
    for (int share = 1; share <= shares; ++share) consider(low, double{most_} * share / shares);
    for (int share = 1; share <= shares; ++share) consider(double{least_} * share / shares, high);
  }
  return spanning(low, high);
}

}  // namespace weft::quantize
