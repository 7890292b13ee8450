// Compiles kernels with NVRTC, which needs no GPU and no driver.
#pragma once

#include <string>

namespace weft::gpu::cuda {

struct Target {
  int architecture = 0;     // 90 for sm_90.
  bool is_virtual = false;  // The binary is then PTX, which a driver finishes for any later architecture.
};

// For a GPU of this architecture. Throws if NVRTC no longer compiles for one so old.
Target target_for(int architecture);

struct Compiled {
  std::string binary;
  bool spills = false;  // Registers, to memory.
};

Compiled compile(const std::string& source, Target target);
std::string compiler_identity(Target target);

}  // namespace weft::gpu::cuda
