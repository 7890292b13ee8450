#include "backends/gpu/cuda/compiler.h"

#include <memory>
#include <vector>

#include "backends/gpu/cuda/api.h"
#include "base/error.h"

namespace weft::gpu::cuda {
namespace {

constexpr std::string_view prelude = R"(
typedef signed char i8; typedef short i16; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads, 1)
#define FUNCTION static __device__ __forceinline__
#define BUFFER(qualifier, name) qualifier char* __restrict__ name
#define START(name) name
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER __syncthreads()
#define BITS __float_as_uint
#define FROM_BITS __uint_as_float
#define DOUBLE_FROM_BITS(bits) __longlong_as_double((i64)(bits))
FUNCTION float from_f16(u32 bits) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((u16)bits)); return x; }
FUNCTION u16 to_f16(float x) { u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
)";

// Kernels say where they fuse a multiplication into an addition.
std::vector<std::string> options_for(int architecture) {
  return {format("--gpu-architecture=sm_{}", architecture), "--fmad=false", "--disable-warnings", "--ptxas-options=-v"};
}

std::string text_of(Handle program, Result (*get_size)(Handle, size_t*), Result (*get)(Handle, char*)) {
  size_t size = 0;
  get_size(program, &size);
  std::string text(size, '\0');
  if (size > 0) get(program, text.data());
  return text;
}

}  // namespace

Compiled compile(const std::string& source, int architecture) {
  const CompilerApi& api = nvrtc();
  const std::string text = std::string(prelude) + source;
  Handle program = nullptr;
  if (api.nvrtcCreateProgram(&program, text.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0) throw std::bad_alloc();
  const std::unique_ptr<Handle, Result (*)(Handle*)> owner(&program, api.nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const Result result = api.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  std::string log = text_of(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != 0) fail(ErrorKind::unsupported, "NVRTC cannot compile a kernel for sm_{}: {}", architecture, log);
  return {text_of(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN), std::move(log)};
}

std::string compiler_identity(int architecture) {
  int major = 0;
  int minor = 0;
  nvrtc().nvrtcVersion(&major, &minor);
  return format("NVRTC {}.{} {}{}", major, minor, options_for(architecture), prelude);
}

}  // namespace weft::gpu::cuda
