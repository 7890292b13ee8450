// The structure of an operation, or of a whole computation, as bytes. Equal keys mean equal results, so comparing and
// hashing keys compares and hashes what they were made from.
#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/scalar.h"
#include "ir/dim.h"

namespace weft::ir {

class Key {
 public:
  // A part is a number, an enumerator, a Scalar, a Dim, anything with a method `add_to(Key&)`, or a list, optional or
  // variant of such parts.
  template <class... Parts>
  void add(const Parts&... parts) {
    (put(parts), ...);
  }
  // For what has no structure to compare: no other key will equal this one.
  void make_unique();

  // Whether it has no dynamic size. One that has can be compared only with keys of the same tape.
  bool is_static() const { return is_static_; }
  // Whether it has none that was ever on a tape, and so could be part of another trace.
  bool is_portable() const { return is_portable_; }
  const std::string& bytes() const& { return bytes_; }
  std::string bytes() && { return std::move(bytes_); }

 private:
  void put(Dim size);
  void put(Scalar number) { add(number.type(), number.integer()); }

  template <class T>
  void put(const T& part) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&part), sizeof(part));
    } else if constexpr (requires { part.begin(); }) {
      add(part.size());
      for (const auto& element : part) add(element);
    } else if constexpr (requires { part.has_value(); }) {
      add(part.has_value());
      if (part) add(*part);
    } else if constexpr (requires { typename T::Base; }) {
      std::visit([&](const auto& chosen) { add(part.index(), chosen); }, static_cast<const T::Base&>(part));
    } else {
      part.add_to(*this);
    }
  }

  std::string bytes_;
  bool is_static_ = true;
  bool is_portable_ = true;
};

}  // namespace weft::ir
