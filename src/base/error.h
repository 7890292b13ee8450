// Throwing weft::Error with a formatted message, and saying on the way up where it happened:
//
//   model.onnx: Conv "stem": strides is [0,1], but each entry must be 1 or more
//   `- context  `- context   `- cause
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

// A file, a node or an option.
struct ErrorContext {
  explicit ErrorContext(std::string_view subject, std::string_view label = {}) : subject(subject), label(label) {}

  std::string subject;
  std::string label;  // The user's name for it, if it is a node that has one.
};

// `relu`, or with a label, `relu "stem"`.
std::string to_string(const ErrorContext& context);

// The parts of an error's message, so that no one has to find them in its text.
struct ErrorParts {
  explicit ErrorParts(const Error& error);

  // Whether the outermost context reads as this one does.
  bool is_within(const ErrorContext& context) const;
  [[noreturn]] void raise() const;
  [[noreturn]] void raise_within(ErrorContext context);

  ErrorKind kind;
  std::vector<ErrorContext> contexts;  // From the innermost outwards.
  std::string cause;
};

// Runs `body`; an Error from it gains the context where(), which is a text or an ErrorContext.
template <class Where, class Body>
decltype(auto) with_context(const Where& where, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    ErrorParts(error).raise_within(ErrorContext(where()));
  }
}

// The same for a `body` that may have given the same context itself. An empty context is left out.
template <class Where, class Body>
decltype(auto) with_context_once(const Where& where, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    ErrorContext context(where());
    ErrorParts parts(error);
    if (context.subject.empty() || parts.is_within(context)) throw;
    parts.raise_within(std::move(context));
  }
}

// Whether the error says what is wrong with a model, and not what went wrong while it was looked at. Only such an error
// may be listed among a model's faults, or worked around.
inline bool is_verdict(const Error& error) {
  return error.kind() != ErrorKind::out_of_memory && error.kind() != ErrorKind::over_limit &&
         error.kind() != ErrorKind::cancelled;
}

}  // namespace weft
