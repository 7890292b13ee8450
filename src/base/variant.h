// A std::variant whose copying may throw.
#pragma once

#include <variant>

namespace weft {

// g++ 12's library takes a variant of only plain types, strings and vectors never to be empty. When its copy
// constructor runs out of memory, it then destroys an alternative that does not exist. Its assignment is sound.
template <class... Alternatives>
struct Variant : std::variant<Alternatives...> {
  using Base = std::variant<Alternatives...>;
  using Base::Base;

  Variant() = default;
  Variant(const Variant& other) : Base() { *this = other; }
  Variant(Variant&&) noexcept = default;
  Variant& operator=(const Variant&) = default;
  Variant& operator=(Variant&&) noexcept = default;
  ~Variant() = default;
};

}  // namespace weft
