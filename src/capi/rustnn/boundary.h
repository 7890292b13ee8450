// Checks the arguments of rustnn's functions, and turns exceptions into statuses.
//
// The ABI reports the first faulty argument, so each function takes its arguments in the order of its signature.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/format.h"
#include "rustnn/rustnn.h"
#include "weft/data_type.h"

namespace weft::rustnn {

// A failure to which the ABI gives a status of its own. It never leaves `guarded`.
struct Refusal : std::runtime_error {
  Refusal(RustnnStatus status, const std::string& message) : std::runtime_error(message), status(status) {}

  RustnnStatus status;
};

// Records the exception that is being handled as the thread's last error.
RustnnStatus report_exception() noexcept;

template <class Body>
RustnnStatus guarded(const Body& body) noexcept {
  try {
    body();
    return RustnnStatus_Success;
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
T*& cleared(T** output, std::string_view parameter = "output") {
  return required(output, parameter) = nullptr;
}

template <class T>
std::span<T> array(T* first, uintptr_t length, std::string_view parameter) {
  if (first == nullptr && length != 0) refuse_null(parameter);
  return {first, length};
}

std::string_view utf8_text(const char* text, std::string_view parameter);

// Refuses a number that is not from 0 to `last`.
void check_enumerator(int value, int last, std::string_view parameter);

DataType to_data_type(RustnnDataType type);
RustnnDataType from_data_type(DataType type);

// Reorders `names`.
void check_distinct(std::span<std::string_view> names, std::string_view parameter);

// Messages on stderr, under the control of RUST_LOG. There are none before rustnn_init_logger.
enum class Level { off, error, warn, info, debug, trace };

bool is_logged(Level level);
void log(Level level, const char* message);

// Formats nothing unless the level is logged.
template <class First, class... Rest>
void log(Level level, Pattern<First, Rest...> pattern, const First& first, const Rest&... rest) {
  if (is_logged(level)) log(level, format(pattern, first, rest...).c_str());
}

}  // namespace weft::rustnn
