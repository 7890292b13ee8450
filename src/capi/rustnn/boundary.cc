#include "capi/rustnn/boundary.h"

#include <utf8.h>

#include <algorithm>
#include <array>

#include "base/format.h"
#include "base/thread_message.h"
#include "capi/rustnn/log.h"
#include "weft/error.h"

namespace weft::rustnn {
namespace {

[[gnu::init_priority(101)]] const ThreadMessage messages;
thread_local const char* last_error = "";

// In the order of RustnnDataType.
constexpr std::array data_types{float32, float16, int32, uint32, int64, uint64, int8, uint8, int4, uint4};

RustnnStatus report(RustnnStatus status, const char* message) {
  last_error = messages.keep(message);
  log(status == RustnnStatus_Panic ? Level::error : Level::debug, message);
  return status;
}

}  // namespace

RustnnStatus report_exception() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return report(refusal.status, refusal.what());
  } catch (const Error& error) {
    return report(error.kind() == ErrorKind::internal ? RustnnStatus_Panic : RustnnStatus_Error, error.what());
  } catch (const std::bad_alloc&) {
    return report(RustnnStatus_Error, "out of memory");
  } catch (const std::exception& error) {
    return report(RustnnStatus_Panic, error.what());
  }
}

void refuse_null(std::string_view parameter) {
  throw Refusal(RustnnStatus_NullPointer, format("{} must not be null", parameter));
}

std::string_view utf8_text(const char* text, std::string_view parameter) {
  const std::string_view view = &required(text, parameter);
  if (!utf8::is_valid(view.begin(), view.end())) {
    throw Refusal(RustnnStatus_InvalidUtf8, format("{} is not UTF-8: {}", parameter, quote(view)));
  }
  return view;
}

void check_enumerator(int value, int last, std::string_view parameter) {
  if (value >= 0 && value <= last) return;
  throw Refusal(RustnnStatus_InvalidArgument, format("{} is {}, but must be from 0 to {}", parameter, value, last));
}

DataType to_data_type(RustnnDataType type) {
  check_enumerator(type, RustnnDataType_Uint4, "data_type");
  return data_types[type];
}

RustnnDataType from_data_type(DataType type) {
  return static_cast<RustnnDataType>(std::ranges::find(data_types, type) - data_types.begin());
}

void check_distinct(std::span<std::string_view> names, std::string_view parameter) {
  std::ranges::sort(names);
  if (const auto twin = std::ranges::adjacent_find(names); twin != names.end()) {
    throw Refusal(RustnnStatus_InvalidArgument, format("{} has the name {} twice", parameter, quote(*twin)));
  }
}

}  // namespace weft::rustnn

const char* rustnn_last_error_message() { return weft::rustnn::last_error; }
