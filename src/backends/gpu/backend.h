// weft's own GPU backend: kernels generated from the lowered graph, and run by any Device.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/gpu/device.h"
#include "weft/precision.h"

namespace weft::gpu {

struct Options {
  int threads = 1;  // That compile kernels.
  Precision precision = Precision::standard;
};

// The device must outlive the backend and all that it makes.
std::unique_ptr<Backend> make_backend(Device& device, const Options& options);

}  // namespace weft::gpu
