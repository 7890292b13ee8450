#include "base/os/system.h"

#include <cerrno>
#include <system_error>

namespace weft::os {

SystemError last_error() {
  const int code = errno;
  return {std::generic_category().message(code), code == ENOMEM, code == ENOENT, code == EEXIST};
}

}  // namespace weft::os
