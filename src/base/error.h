// Throwing weft::Error with a formatted message.
#pragma once

#include <string>
#include <utility>

#include "base/format.h"
#include "weft/error.h"

namespace weft {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, Pattern<Args...> pattern, const Args&... arguments) {
  throw Error(kind, format(pattern, arguments...));
}

// For what weft's own code must guarantee, whatever the input.
inline void ensure(bool invariant, const char* what) {
  if (!invariant) fail(ErrorKind::internal, "internal error: expected that {}", what);
}

// Runs `body`; an Error from it gains the prefix "<where()>: ".
template <class Where, class Body>
decltype(auto) with_context(const Where& where, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    throw Error(error.kind(), std::string(where()) + ": " + error.what());
  }
}

}  // namespace weft
