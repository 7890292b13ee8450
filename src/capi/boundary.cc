#include "capi/boundary.h"

#include "base/error.h"
#include "base/thread_message.h"

namespace weft::capi {
namespace {

[[gnu::init_priority(101)]] const ThreadMessage messages;
thread_local const char* last_error = "";

WeftStatus status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return WEFT_INVALID_ARGUMENT;
    case ErrorKind::invalid_state:
      return WEFT_INVALID_STATE;
    case ErrorKind::invalid_file:
      return WEFT_INVALID_FILE;
    case ErrorKind::io:
      return WEFT_IO;
    case ErrorKind::unsupported:
      return WEFT_UNSUPPORTED;
    case ErrorKind::out_of_memory:
      return WEFT_OUT_OF_MEMORY;
    case ErrorKind::over_limit:
      return WEFT_OVER_LIMIT;
    case ErrorKind::cancelled:
      return WEFT_CANCELLED;
    case ErrorKind::internal:
      break;
  }
  return WEFT_INTERNAL;
}

}  // namespace

WeftStatus report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    last_error = messages.keep(error.what());
    return status_of(error.kind());
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
    return WEFT_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    last_error = messages.keep(error.what());
    return WEFT_INTERNAL;
  }
}

void refuse_null(std::string_view parameter) { fail(ErrorKind::invalid_argument, "{} is null", parameter); }

}  // namespace weft::capi

const char* weft_last_error() { return weft::capi::last_error; }
