// The only file that compiles fmt's implementation.
#define FMT_HEADER_ONLY
#include "base/format.h"

#include <fmt/format.h>

namespace weft {

std::string detail::format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string quote(std::string_view name) { return fmt::format(fmt::runtime("{:?}"), name); }

}  // namespace weft
