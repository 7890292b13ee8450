#include "base/log.h"

#include <cstdio>
#include <cstdlib>

#include "base/format.h"

namespace weft {

bool is_logging() {
  static const char* const setting = std::getenv("WEFT_LOG");
  static const bool is_on = setting != nullptr && *setting != 0 && std::string_view(setting) != "0";
  return is_on;
}

void log_line(std::string_view text) {
  if (is_logging()) std::fputs(format("weft: {}\n", text).c_str(), stderr);
}

}  // namespace weft
