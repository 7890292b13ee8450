#include "backends/cpu/gemm/filter_check.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "backends/cpu/kernels/gemm/kernel.h"

namespace weft::cpu {
namespace {

// Trained weights answer this within their first few dozen. Round numbers, such as integers or 8-bit fixed point, give
// sums that are exact if they are computed directly. `typical` is the weights' mean magnitude.
bool has_varied_values(const float* filter, int64_t count, int64_t stride, float typical) {
  const double grid =
      std::min(std::ldexp(1.0, std::ilogb(std::max(typical, std::numeric_limits<float>::min())) - 9), 1.0);
  std::array<float, 17> seen{};  // One more than four bits can name.
  size_t distinct = 0;
  bool has_fraction = false;
  for (int64_t term = 0; term < count; ++term) {
    const float weight = filter[term * stride];
    has_fraction = has_fraction || weight / grid != std::trunc(weight / grid);
    if (distinct < seen.size() && std::count(seen.begin(), seen.begin() + distinct, weight) == 0)
      seen[distinct++] = weight;
    if (has_fraction && distinct == seen.size()) return true;
  }
  return false;
}

}  // namespace

FilterCheck::FilterCheck(const Kernels& kernels, int64_t taps, int64_t channels)
    : kernels_(kernels),
      taps_(taps),
      channels_(channels),
      channel_magnitudes_(channels * kernels.lanes),
      channel_nonzeros_(channels * kernels.lanes) {}

float FilterCheck::total_of(const std::vector<float>& vectors, int64_t channel) const {
  const auto lanes = vectors.begin() + channel * kernels_.lanes;
  return std::accumulate(lanes, lanes + kernels_.lanes, 0.0F);
}

bool FilterCheck::is_unstructured(const float* panel, int64_t width) {
  constexpr float least_tap_share = 0x1p-8F;  // Of the strongest tap's magnitude.
  std::vector<float> positives(width);
  std::vector<float> negatives(width);
  std::vector<float> magnitudes(taps_ * width);
  squares_.assign(width, 0);
  for (int64_t tap = 0; tap < taps_; ++tap) {
    kernels_.total_panel(panel + tap * channels_ * width, channels_,
                         {width, positives.data(), negatives.data(), &magnitudes[tap * width], squares_.data(),
                          channel_magnitudes_.data(), channel_nonzeros_.data()});
  }
  for (int64_t column = 0; column < width; ++column) {
    float weakest = magnitudes[column];
    float strongest = 0;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const float magnitude = magnitudes[tap * width + column];
      if (!std::isfinite(magnitude)) return false;
      weakest = std::min(weakest, magnitude);
      strongest = std::max(strongest, magnitude);
    }
    if (strongest == 0) continue;
    if (positives[column] == 0 || negatives[column] == 0 || weakest < strongest * least_tap_share ||
        !has_varied_values(panel + column, taps_ * channels_, width, strongest / static_cast<float>(channels_))) {
      return false;
    }
    has_extremes_ = has_extremes_ || strongest < 0x1p-45F || strongest > 0x1p45F;
    filter_nonzeros_.push_back(positives[column] + negatives[column]);
  }
  return true;
}

bool FilterCheck::has_blind_spots() const {
  const auto has_gaps = [&](float nonzeros, int64_t rows) { return nonzeros < static_cast<float>(rows * taps_ - 1); };
  int64_t live_channels = 0;
  for (int64_t channel = 0; channel < channels_; ++channel) {
    const float nonzeros = total_of(channel_nonzeros_, channel);
    if (nonzeros == 0) continue;
    if (has_gaps(nonzeros, std::ssize(filter_nonzeros_))) return true;
    ++live_channels;
  }
  return std::ranges::any_of(filter_nonzeros_, [&](float nonzeros) { return has_gaps(nonzeros, live_channels); });
}

void FilterCheck::write_mean_squares(float* mean_squares) const {
  for (const float square : squares_) *mean_squares++ = square / static_cast<float>(taps_ * channels_);
}

void FilterCheck::write_channel_gains(std::span<float> gains) const {
  for (int64_t channel = 0; channel < channels_; ++channel) gains[channel] = total_of(channel_magnitudes_, channel);
  const float largest = std::ranges::max(gains);
  for (float& gain : gains) gain = largest > 0 ? (gain / largest) * (gain / largest) : 0;
}

bool are_finite(std::span<const float> weights) {
  constexpr uint32_t exponent = 0x7F800000;
  uint32_t carries = 0;  // Only the largest exponent carries into the sign.
  for (const float weight : weights) carries |= (std::bit_cast<uint32_t>(weight) & exponent) + (1 << 23);
  return carries >> 31 == 0;
}

bool scale_for_pairing(const Kernels& kernels, float* packed, int64_t matrices, int64_t panels, int64_t k,
                       int64_t width, float* scales) {
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    FilterCheck check(kernels, 1, k);
    for (int64_t panel = matrix * panels; panel < (matrix + 1) * panels; ++panel) {
      if (!check.is_unstructured(packed + panel * k * width, width)) return false;
      check.write_mean_squares(scales + panel * width);
    }
    if (check.has_blind_spots() || check.has_extremes()) return false;
  }
  std::vector<float> factors(width);
  for (int64_t panel = 0; panel < matrices * panels; ++panel) {
    for (float& factor : factors) {
      // A column of zeros has the scale 0, which also clears what pairing leaves in its sums.
      const float scale = *scales > 0 ? std::exp2(std::round(std::log2(*scales) / 2)) / paired_magnitude : 0;
      factor = scale > 0 ? 1 / scale : 0;
      *scales++ = scale;
    }
    for (int64_t row = 0; row < k; ++row, packed += width)
      std::transform(packed, packed + width, factors.begin(), packed, std::multiplies());
  }
  return true;
}

}  // namespace weft::cpu
