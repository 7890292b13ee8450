// Compiles kernels with NVRTC, which needs no GPU and no driver.
#pragma once

#include <string>

namespace weft::gpu::cuda {

struct Compiled {
  std::string binary;
  std::string log;  // Has the assembler's count of registers and spills.
};

// `architecture` is 90 for sm_90.
Compiled compile(const std::string& source, int architecture);
std::string compiler_identity(int architecture);

}  // namespace weft::gpu::cuda
