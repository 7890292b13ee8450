// JSON as a plain tree that keeps the order of keys and every integer exact. Only json.cc compiles the library.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/variant.h"
#include "weft/number.h"

namespace weft {

// Of lists and objects inside each other.
inline constexpr int max_nesting = 64;

struct Json {
  struct Member;
  using List = std::vector<Json>;
  using Object = std::vector<Member>;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&value);
  }
  bool is_null() const { return value.index() == 0; }

  // Each throws "<what> must be ..." if the value is of another kind.
  const std::string& string(std::string_view what) const;
  const List& list(std::string_view what) const;
  const Object& object(std::string_view what) const;
  int64_t size(std::string_view what, int64_t most = INT64_MAX) const;

  // An object's member, or null if there is none.
  const Json& operator[](std::string_view key) const;

  Variant<std::monostate, bool, Number, std::string, List, Object> value;  // No initialiser: Member is incomplete.
};

struct Json::Member {
  std::string key;
  Json value;
};

// Errors begin with `origin`. A key may not be repeated.
Json parse_json(std::string_view text, std::string_view origin);

// In double quotes. Throws if `text` is not UTF-8.
std::string json_string(std::string_view text);

// On one line. Numbers must be finite.
std::string to_string(const Json& json, std::string (*quoted)(std::string_view) = json_string);

}  // namespace weft
