#include "weft/library.h"

#include "base/log.h"
#include "runtime/backends.h"

namespace weft {

std::string_view version() { return WEFT_VERSION; }
std::vector<std::string_view> backend_names() { return runtime::backend_names(); }
void set_log_callback(std::function<void(std::string_view line)> callback) { redirect_log(std::move(callback)); }

}  // namespace weft
