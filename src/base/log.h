// Lines that say why weft does something slow. They go to the program's callback or, under WEFT_LOG=1, to the standard
// error.
#pragma once

#include <functional>
#include <string_view>

namespace weft {

bool is_logging();
// Does nothing unless it is.
void log_line(std::string_view text);
// Once this returns, the callback before is not running, and will not be called again.
void redirect_log(std::function<void(std::string_view)> callback);

}  // namespace weft
