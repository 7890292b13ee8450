// The choice of backend.
#pragma once

#include <memory>
#include <string_view>

#include "backends/backend.h"
#include "weft/precision.h"

namespace weft::runtime {

// Throws if there is no backend of that name: another is never put in its place.
std::shared_ptr<Backend> make_backend(std::string_view name, int threads, Precision precision);

}  // namespace weft::runtime
