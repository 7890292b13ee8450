#include "formats/tosa/demands.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace weft::tosa {
namespace {

std::optional<Profile> profile_of(Extension extension) {
  if (extension <= Extension::inexact_round) return Profile::integer;
  if (extension <= Extension::fp8e5m2) return Profile::floating_point;
  return std::nullopt;
}

}  // namespace

void check_target(const Target& target) {
  if (target.profiles.empty()) fail(ErrorKind::invalid_argument, "the target must have PRO-INT, PRO-FP or both");
  for (const Extension extension : target.extensions) {
    if (const auto profile = profile_of(extension); profile && !target.profiles.contains(*profile)) {
      fail(ErrorKind::invalid_argument, "the target has {}, so it must have {}", extension, *profile);
    }
  }
}

Demands::Demands(Target offered) : offered_(std::move(offered)) { check_target(offered_); }

void Demands::need(Profile profile) {
  needed_.profiles.insert(profile);
  if (!offered_.profiles.contains(profile)) fall_short(format("it needs {}, which the target lacks", profile));
}

void Demands::need(Extension extension) {
  if (const auto profile = profile_of(extension)) need(*profile);
  needed_.extensions.insert(extension);
  if (!offered_.extensions.contains(extension)) fall_short(format("it needs {}, which the target lacks", extension));
}

void Demands::need(DType type) {
  if (type == DType::int4) need(Extension::int4);
  if (type == DType::int48) need(Extension::int16);
  if (type == DType::bf16) need(Extension::bf16);
  if (type == DType::fp8e4m3) need(Extension::fp8e4m3);
  if (type == DType::fp8e5m2) need(Extension::fp8e5m2);
}

void Demands::need(Bound bound, std::string_view what, int64_t amount) {
  if (amount > bound.at_8k) needed_.level = Level::none;
  const int64_t most = offered_.level == Level::eight_k ? bound.at_8k : bound.at_none;
  if (amount > most)
    fall_short(format("{} is {}, and the limit at level {} is {}", what, amount, offered_.level, most));
}

Target Demands::least_target() const {
  Target least = needed_;
  if (least.profiles.empty()) least.profiles.insert(Profile::integer);
  return least;
}

void Demands::fall_short(std::string message) {
  if (std::ranges::count(shortfalls_, message) == 0) shortfalls_.push_back(std::move(message));
}

}  // namespace weft::tosa
