// Messages on stderr, under the control of RUST_LOG. There are none before rustnn_init_logger.
#pragma once

#include "base/format.h"

namespace weft::rustnn {

enum class Level { off, error, warn, info, debug, trace };

bool is_logged(Level level);
void log(Level level, const char* message);

// Formats nothing unless the level is logged.
template <class First, class... Rest>
void log(Level level, Pattern<First, Rest...> pattern, const First& first, const Rest&... rest) {
  if (is_logged(level)) log(level, format(pattern, first, rest...).c_str());
}

}  // namespace weft::rustnn
