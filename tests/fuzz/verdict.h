// What counts as a fault, beside the sanitizers' reports.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "weft/error.h"

namespace weft::fuzz {

inline void require(bool holds, const char* fault) {
  if (holds) return;
  std::fprintf(stderr, "FAULT: %s\n", fault);
  std::abort();
}

// Lets `body` refuse its input, but not blame weft.
template <class Body>
void attempt(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    require(error.kind() != ErrorKind::internal, error.what());
  }
}

}  // namespace weft::fuzz
