// Checks the pointers that weft.h's functions are given, and turns exceptions into statuses.
#pragma once

#include <span>
#include <string_view>

#include "weft/weft.h"

namespace weft::capi {

// Records the exception that is being handled as the thread's last error.
WeftStatus report_exception() noexcept;

template <class Body>
WeftStatus guarded(const Body& body) noexcept {
  try {
    body();
    return WEFT_OK;
  } catch (...) {
    return report_exception();
  }
}

[[noreturn]] void refuse_null(std::string_view parameter);

template <class T>
T& required(T* pointer, std::string_view parameter) {
  if (pointer == nullptr) refuse_null(parameter);
  return *pointer;
}

// Where a new handle goes. It holds null until the call succeeds.
template <class T>
T*& cleared(T** output, std::string_view parameter) {
  return required(output, parameter) = nullptr;
}

inline const char* text(const char* first, std::string_view parameter) { return &required(first, parameter); }

template <class T>
std::span<T> array(T* first, size_t count, std::string_view parameter) {
  if (first == nullptr && count != 0) refuse_null(parameter);
  return {first, count};
}

}  // namespace weft::capi
