#include "capi/rustnn/boundary.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <optional>

#include "base/format.h"
#include "base/os/process.h"
#include "base/thread_message.h"
#include "rustnn/rustnn.h"
#include "weft/error.h"

namespace weft::rustnn {
namespace {

[[gnu::init_priority(101)]] const ThreadMessage messages;
thread_local const char* last_error = "";

// In the order of RustnnDataType.
constexpr std::array data_types{float32, float16, int32, uint32, int64,    uint64,
                                int8,    uint8,   int4,  uint4,  bfloat16, float8_e4m3fn};

RustnnStatus report(RustnnStatus status, const char* message) {
  last_error = messages.keep(message);
  log(status == RustnnStatus_Panic ? Level::error : Level::debug, message);
  return status;
}

constexpr std::string_view module_name = "rustnn";
constexpr std::array level_names{"OFF", "ERROR", "WARN", "INFO", "DEBUG", "TRACE"};

std::atomic<Level> threshold = Level::off;

// Removes the text up to and including `separator`, and gives it without the spaces around it.
std::string_view take(std::string_view& text, char separator) {
  std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  while (field.starts_with(' ')) field.remove_prefix(1);
  while (field.ends_with(' ')) field.remove_suffix(1);
  return field;
}

std::optional<Level> parse_level(std::string_view word) {
  const auto found = std::ranges::find(level_names, lower_case(word), lower_case);
  if (found == level_names.end()) return std::nullopt;
  return static_cast<Level>(found - level_names.begin());
}

// `directives` lists "level", "module" or "module=level". The longest module that is a prefix of ours decides.
Level level_for(std::string_view directives) {
  Level chosen = Level::error;
  size_t longest = 0;
  while (!directives.empty()) {
    std::string_view directive = take(directives, ',');
    if (directive.empty()) continue;
    std::optional<Level> level = parse_level(directive);
    const std::string_view prefix = level ? "" : take(directive, '=');
    if (!level) level = directive.empty() ? Level::trace : parse_level(take(directive, '='));
    if (!level || !module_name.starts_with(prefix) || prefix.size() < longest) continue;
    chosen = *level;
    longest = prefix.size();
  }
  return chosen;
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
  check_enumerator(type, RustnnDataType_Float8e4m3, "data_type");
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

bool is_logged(Level level) { return level <= threshold.load(std::memory_order_relaxed); }

void log(Level level, const char* message) {
  if (is_logged(level)) std::fprintf(stderr, " %-5s rustnn > %s\n", level_names[static_cast<size_t>(level)], message);
}

}  // namespace weft::rustnn

const char* rustnn_last_error_message() { return weft::rustnn::last_error; }

void rustnn_init_logger() {
  static std::once_flag once;
  std::call_once(
      once, [] { weft::rustnn::threshold = weft::rustnn::level_for(weft::os::variable("RUST_LOG").value_or("")); });
}
