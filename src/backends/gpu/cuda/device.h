// NVIDIA's GPUs, through the driver API, and the compiler of their kernels.
#pragma once

#include <string>

#include "backends/gpu/device.h"

namespace weft::gpu::cuda {

struct Compiled {
  std::string binary;
  std::string log;  // Has the assembler's count of registers and spills.
};

// With NVRTC, which needs no GPU and no driver. `architecture` is 90 for sm_90.
Compiled compile(const std::string& source, int architecture);
std::string compiler_identity(int architecture);

// It lasts as long as the process. Throws, saying why, if it cannot be had.
Device& open_device(int index);

}  // namespace weft::gpu::cuda
