#include "backends/cpu/steps/filter_survey.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace weft::cpu {
namespace {

// Trained weights answer this within their first few dozen.
bool has_varied_values(const float* filter, int64_t count, int64_t stride) {
  std::array<float, 17> seen{};  // One more than four bits can name.
  size_t distinct = 0;
  bool has_fraction = false;
  for (int64_t term = 0; term < count; ++term) {
    const float weight = filter[term * stride];
    has_fraction = has_fraction || weight != std::trunc(weight);
    if (distinct < seen.size() && std::count(seen.begin(), seen.begin() + distinct, weight) == 0)
      seen[distinct++] = weight;
    if (has_fraction && distinct == seen.size()) return true;
  }
  return false;
}

}  // namespace

FilterSurvey::FilterSurvey(const Kernels& kernels, int64_t taps, int64_t channels)
    : kernels_(kernels), taps_(taps), channels_(channels), channel_magnitudes_(channels * kernels.lanes) {}

bool FilterSurvey::is_unstructured(const float* panel, int64_t width) {
  constexpr float least_tap_share = 0x1p-8F;  // Of the strongest tap's magnitude.
  std::vector<float> positives(width);
  std::vector<float> negatives(width);
  std::vector<float> magnitudes(taps_ * width);
  for (int64_t tap = 0; tap < taps_; ++tap) {
    kernels_.total_panel(
        panel + tap * channels_ * width, channels_,
        {width, positives.data(), negatives.data(), &magnitudes[tap * width], channel_magnitudes_.data()});
  }
  const int64_t terms = taps_ * channels_;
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
    if (positives[column] == 0 || negatives[column] == 0 ||
        2 * (positives[column] + negatives[column]) < static_cast<float>(terms) ||
        weakest < strongest * least_tap_share || !has_varied_values(panel + column, terms, width)) {
      return false;
    }
  }
  return true;
}

void FilterSurvey::write_channel_gains(std::span<float> gains) const {
  for (int64_t channel = 0; channel < channels_; ++channel) {
    const auto lanes = channel_magnitudes_.begin() + channel * kernels_.lanes;
    gains[channel] = std::accumulate(lanes, lanes + kernels_.lanes, 0.0F);
  }
  const float largest = std::ranges::max(gains);
  for (float& gain : gains) gain = largest > 0 ? (gain / largest) * (gain / largest) : 0;
}

}  // namespace weft::cpu
