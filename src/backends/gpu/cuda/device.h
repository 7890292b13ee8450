// NVIDIA's GPUs, through the driver API.
#pragma once

#include "backends/gpu/device.h"

namespace weft::gpu::cuda {

// It lasts as long as the process. Throws, saying why, if it cannot be had or no kernel could be compiled for it.
Device& open_device(int index);

}  // namespace weft::gpu::cuda
