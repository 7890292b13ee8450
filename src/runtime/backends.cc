#include "runtime/backends.h"

#include "backends/reference/backend.h"
#include "base/error.h"

namespace weft::runtime {

std::shared_ptr<Backend> make_backend(std::string_view name, int /*threads*/) {
  if (name == "reference") return reference::make_backend();
  fail(ErrorKind::unsupported, "there is no backend {}; this build has \"reference\"", quote(name));
}

}  // namespace weft::runtime
