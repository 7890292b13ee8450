#include "runtime/backends.h"

#include "backends/cpu/backend.h"
#include "backends/reference/backend.h"
#include "base/error.h"

namespace weft::runtime {

std::shared_ptr<Backend> make_backend(std::string_view name, int threads, Precision precision) {
  if (name == "cpu") return cpu::make_backend(threads, precision);
  if (name == "reference") return reference::make_backend();
  fail(ErrorKind::unsupported, R"(there is no backend {}; this build has "cpu" and "reference")", quote(name));
}

}  // namespace weft::runtime
