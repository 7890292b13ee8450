#include "runtime/backends.h"

#include "backends/cpu/backend.h"
#include "backends/reference/backend.h"
#include "base/error.h"

namespace weft::runtime {

std::shared_ptr<Backend> make_backend(ContextOptions& options) {
  if (options.backend.empty()) options.backend = "cpu";
  if (options.device > DeviceType::cpu || options.device_index != 0)
    fail(ErrorKind::unsupported, "there is no such device");
  if (options.backend == "cpu") return cpu::make_backend(options.threads, options.precision);
  if (options.backend == "reference") return reference::make_backend();
  fail(ErrorKind::unsupported, R"(there is no backend {}; this build has "cpu" and "reference")",
       quote(options.backend));
}

}  // namespace weft::runtime
