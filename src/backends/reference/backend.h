// The backend that lowers everything to primitives and evaluates them with plain loops. Slow, and obviously right.
#pragma once

#include <memory>

#include "backends/backend.h"

namespace weft::reference {

std::unique_ptr<Backend> make_backend();

}  // namespace weft::reference
