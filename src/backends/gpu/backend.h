// weft's own GPU backend: kernels generated from the lowered graph, and run by any Device.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/gpu/device.h"
#include "weft/precision.h"

namespace weft::gpu {

// The device must outlive the backend and all that it makes. `threads` compile kernels.
std::unique_ptr<Backend> make_backend(Device& device, int threads, Precision precision);

}  // namespace weft::gpu
