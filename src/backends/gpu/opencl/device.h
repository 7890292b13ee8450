// Any device with an OpenCL 1.2 driver.
#pragma once

#include "backends/gpu/device.h"
#include "weft/context_options.h"

namespace weft::gpu::opencl {

// `index` counts the devices of that type over all platforms; for any type, GPUs come first. It lasts as long as the
// process. Throws, saying why, if it cannot be had.
Device& open_device(DeviceType type, int index);

}  // namespace weft::gpu::opencl
