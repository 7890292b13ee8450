// What an implementation of TOSA offers. A file does not record what it needs.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "weft/export.h"

namespace weft::tosa {

enum class Profile { integer, floating_point };

enum class Extension {
  // Of the integer profile.
  int16,
  int4,
  double_round,
  inexact_round,
  // Of the floating-point profile.
  fft,
  bf16,
  fp8e4m3,
  fp8e5m2,
  // Of either.
  variable,
  control_flow,
  dynamic,
};

enum class Level { eight_k, none };

struct WEFT_API Target {
  std::set<Profile> profiles{};
  std::set<Extension> extensions{};
  Level level = Level::eight_k;

  // Both profiles and every extension, at the level `none`.
  static Target all();
  // Names with commas, plus signs or spaces between them, in either case: "PRO-INT, EXT-INT16, 8K".
  static Target parse(std::string_view text);

  bool operator==(const Target&) const = default;
};

// The specification's names: "PRO-INT", "EXT-INT16", "8K", "none".
WEFT_API std::string_view to_string(Profile profile);
WEFT_API std::string_view to_string(Extension extension);
WEFT_API std::string_view to_string(Level level);
// As Target::parse reads it.
WEFT_API std::string to_string(const Target& target);

}  // namespace weft::tosa
