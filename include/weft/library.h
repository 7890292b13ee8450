// What concerns the library as a whole.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "weft/export.h"

namespace weft {

// Of the library that is loaded, such as "0.2.0".
WEFT_API std::string_view version();

// Those of this build, in order of preference. Making a Context shows whether one works here.
WEFT_API std::vector<std::string_view> backend_names();

// From now on each line of the log goes to `callback`, from any thread, and not to the standard error. It must not
// throw, or call weft. An empty one restores the default, which is to log only under WEFT_LOG=1.
WEFT_API void set_log_callback(std::function<void(std::string_view line)> callback);

}  // namespace weft
