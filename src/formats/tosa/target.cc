#include "formats/tosa/target.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <vector>

#include "base/error.h"
#include "weft/tosa/target.h"

namespace weft::tosa {
namespace {

constexpr auto profile_names = std::to_array<std::string_view>({"PRO-INT", "PRO-FP"});
constexpr auto extension_names = std::to_array<std::string_view>(
    {"EXT-INT16", "EXT-INT4", "EXT-DOUBLEROUND", "EXT-INEXACTROUND", "EXT-FFT", "EXT-BF16", "EXT-FP8E4M3",
     "EXT-FP8E5M2", "EXT-VARIABLE", "EXT-CONTROLFLOW", "EXT-DYNAMIC"});
constexpr auto level_names = std::to_array<std::string_view>({"8K", "none"});

template <class Enum, size_t count>
std::optional<Enum> find_name(const std::array<std::string_view, count>& names, std::string_view word) {
  const auto upper = [](unsigned char c) { return std::toupper(c); };
  const auto* found = std::ranges::find_if(
      names, [&](std::string_view name) { return std::ranges::equal(name, word, {}, upper, upper); });
  return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

std::optional<Profile> profile_of(Extension extension) {
  if (extension <= Extension::inexact_round) return Profile::integer;
  if (extension <= Extension::fp8e5m2) return Profile::floating_point;
  return std::nullopt;
}

}  // namespace

Target Target::all() {
  Target target{{Profile::integer, Profile::floating_point}, {}, Level::none};
  for (size_t index = 0; index < extension_names.size(); ++index) {
    target.extensions.insert(static_cast<Extension>(index));
  }
  return target;
}

Target Target::parse(std::string_view text) {
  constexpr std::string_view separators = ",+ \t";
  Target target;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    const std::string_view word = text.substr(start, text.find_first_of(separators, start) - start);
    start += word.size();
    if (const auto profile = find_name<Profile>(profile_names, word)) {
      target.profiles.insert(*profile);
    } else if (const auto extension = find_name<Extension>(extension_names, word)) {
      target.extensions.insert(*extension);
    } else if (const auto level = find_name<Level>(level_names, word)) {
      target.level = *level;
    } else {
      fail(ErrorKind::invalid_argument, "{} is not a profile ({}), an extension ({}) or a level ({})", quote(word),
           join(profile_names, ", "), join(extension_names, ", "), join(level_names, ", "));
    }
  }
  check_target(target);
  return target;
}

std::string_view to_string(Profile profile) { return profile_names.at(static_cast<size_t>(profile)); }
std::string_view to_string(Extension extension) { return extension_names.at(static_cast<size_t>(extension)); }
std::string_view to_string(Level level) { return level_names.at(static_cast<size_t>(level)); }

std::string to_string(const Target& target) {
  std::vector<std::string_view> words;
  for (const Profile profile : target.profiles) words.push_back(to_string(profile));
  for (const Extension extension : target.extensions) words.push_back(to_string(extension));
  words.push_back(to_string(target.level));
  return join(words, ", ");
}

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
