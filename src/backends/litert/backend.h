// The backend that runs on LiteRT.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "weft/context_options.h"

namespace weft::litert {

std::unique_ptr<Backend> make_backend(const ContextOptions& options);

}  // namespace weft::litert
