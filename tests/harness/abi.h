// What a C function's type means to its caller, so that two declarations of it can be compared.
#pragma once

#include <string>
#include <type_traits>

namespace weft::harness {

// Opaque handles and callbacks are all alike, and so are an enum and an integer of its size.
template <class T>
std::string passed_as() {
  if constexpr (std::is_void_v<T>) {
    return "nothing";
  } else if constexpr (!std::is_pointer_v<T>) {
    return (std::is_floating_point_v<T> ? "real" : "integer") + std::to_string(8 * sizeof(T));
  } else if constexpr (std::is_scalar_v<std::remove_pointer_t<T>>) {
    return "pointer to " + passed_as<std::remove_cv_t<std::remove_pointer_t<T>>>();
  } else {
    return "pointer";
  }
}

template <class FunctionPointer>
std::string abi_of() {
  return []<class Result, class... Parameters>(Result (*)(Parameters...)) {
    return (passed_as<Result>() + ... + (", " + passed_as<Parameters>()));
  }(FunctionPointer{});
}

}  // namespace weft::harness
