#include "capi/rustnn/log.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "rustnn/rustnn.h"

namespace weft::rustnn {
namespace {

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
  const std::string text(word);
  const auto found =
      std::ranges::find_if(level_names, [&](const char* name) { return strcasecmp(name, text.c_str()) == 0; });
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

bool is_logged(Level level) { return level <= threshold.load(std::memory_order_relaxed); }

void log(Level level, const char* message) {
  if (is_logged(level)) std::fprintf(stderr, " %-5s rustnn > %s\n", level_names[static_cast<size_t>(level)], message);
}

}  // namespace weft::rustnn

void rustnn_init_logger() {
  static std::once_flag once;
  std::call_once(once, [] {
    const char* directives = std::getenv("RUST_LOG");
    weft::rustnn::threshold = weft::rustnn::level_for(directives != nullptr ? directives : "");
  });
}
