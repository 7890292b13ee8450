// Lines on the standard error that say why weft does something slow. WEFT_LOG=1 turns them on.
#pragma once

#include <string_view>

namespace weft {

bool is_logging();
// Does nothing unless it is.
void log_line(std::string_view text);

}  // namespace weft
