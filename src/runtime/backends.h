// The choice of backend and device: one rule for every API.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "weft/context_options.h"

namespace weft::runtime {

// In order of preference.
std::vector<std::string_view> backend_names();

// Puts the backend's name in `options`, if they have none. Throws if what they ask for cannot run: nothing else is ever
// put in its place.
std::shared_ptr<Backend> make_backend(ContextOptions& options);

}  // namespace weft::runtime
