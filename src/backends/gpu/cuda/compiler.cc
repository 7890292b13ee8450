#include "backends/gpu/cuda/compiler.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "backends/gpu/cuda/api.h"
#include "base/error.h"

namespace weft::gpu::cuda {
namespace {

// A buffer that earlier kernels write is not __restrict__: its loads could then be moved above AWAIT_INPUTS.
constexpr std::string_view prelude = R"(
typedef signed char i8; typedef short i16; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
#define KERNEL(threads, groups) extern "C" __global__ __launch_bounds__(threads, ATTEMPT == 0 ? groups : 1)
#if ATTEMPT < 2
#define UNROLL_SOME _Pragma("unroll 4")
#else
#define UNROLL_SOME _Pragma("unroll 1")
#endif
#define FUNCTION static __device__ __forceinline__
#define BUFFER(qualifier, name) qualifier char* __restrict__ name
#define INPUT_BUFFER(qualifier, name) qualifier char* name
#define START(name) name
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER __syncthreads()
#define SHUFFLE(value, distance) __shfl_xor_sync(0xffffffffu, value, distance)
#define BITS __float_as_uint
#define FROM_BITS __uint_as_float
#define DOUBLE_FROM_BITS(bits) __longlong_as_double((i64)(bits))
#include "ptx.h"
)";

// All that is not C++, apart so that the tests can run the rest on the host.
constexpr const char* ptx_header = R"(
#define SHARED_BLOCK(name, bytes) extern __shared__ uint4 name[]
#define IN_SHARED(pointer) "r"((u32)__cvta_generic_to_shared(pointer))
#if __CUDA_ARCH__ >= 900
#define AWAIT_INPUTS asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory")
#else
#define AWAIT_INPUTS
#endif
#define PREFETCH(pointer) asm volatile("prefetch.global.L2 [%0];" :: "l"(pointer))
FUNCTION float from_f16(u32 bits) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((u16)bits)); return x; }
FUNCTION u16 to_f16(float x) { u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
FUNCTION float quick_exp2(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#define LOAD_MATRICES(name, manner) FUNCTION void name(u32* to, const char* line) { \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" manner ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : IN_SHARED(line) : "memory"); }
LOAD_MATRICES(load_matrices, "")
LOAD_MATRICES(load_transposed_matrices, ".trans")
#define SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#if __CUDA_ARCH__ >= 800
#define HAS_TO_BF16
FUNCTION u16 to_bf16(float x) { u16 bits; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits; }
#define MMA(name, type) FUNCTION void name(float* sums, const u32* a, const u32* b) { \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}," \
      "{%0, %1, %2, %3};" : SUMS : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); }
MMA(mma_float16, "f16")
MMA(mma_bfloat16, "bf16")
#define COPY_THROUGH(cache, to, from, bytes, is_there) asm volatile("cp.async." cache ".shared.global [%0], [%1]," \
  #bytes ", %2;" :: IN_SHARED(to), "l"(from), "r"((is_there) ? bytes : 0) : "memory")
#define COPY_4(to, from, is_there) COPY_THROUGH("ca", to, from, 4, is_there)
#define COPY_8(to, from, is_there) COPY_THROUGH("ca", to, from, 8, is_there)
#define COPY_16(to, from, is_there) COPY_THROUGH("cg", to, from, 16, is_there)
#define COMMIT_COPIES asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group " #pending ";" ::: "memory")
#else
FUNCTION void mma_float16(float* sums, const u32* a, const u32* b) {
  for (int part = 0; part < 2; ++part) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : SUMS : "r"(a[2 * part]), "r"(a[2 * part + 1]), "r"(b[part]));
  }
}
#endif
)";

// Kernels say where they fuse a multiplication into an addition.
std::vector<std::string> options_for(Target target) {
  return {format("--gpu-architecture={}_{}", target.is_virtual ? "compute" : "sm", target.architecture), "--fmad=false",
          "--disable-warnings", "--ptxas-options=-v"};
}

std::string text_of(Handle program, Result (*get_size)(Handle, size_t*), Result (*get)(Handle, char*)) {
  size_t size = 0;
  get_size(program, &size);
  std::string text(size, '\0');
  if (size > 0) get(program, text.data());
  return text;
}

std::string version() {
  int major = 0;
  int minor = 0;
  nvrtc().nvrtcVersion(&major, &minor);
  return format("NVRTC {}.{}", major, minor);
}

Compiled compile_once(const std::string& source, Target target, int attempt) {
  const CompilerApi& api = nvrtc();
  const std::string text = format("#define ATTEMPT {}{}{}", attempt, prelude, source);
  const char* header_name = "ptx.h";
  Handle program = nullptr;
  if (api.nvrtcCreateProgram(&program, text.c_str(), "kernel.cu", 1, &ptx_header, &header_name) != 0)
    throw std::bad_alloc();
  const std::unique_ptr<Handle, Result (*)(Handle*)> owner(&program, api.nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(target);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const Result result = api.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  std::string log = text_of(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != 0)
    fail(ErrorKind::unsupported, "NVRTC cannot compile a kernel for sm_{}: {}", target.architecture, log);
  if (target.is_virtual) return {text_of(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX)};
  const size_t report = log.find(" bytes spill stores");  // The kernel's own comes first.
  return {text_of(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN),
          report != std::string::npos && !log.substr(0, report).ends_with(" 0")};
}

}  // namespace

Target target_for(int architecture) {
  int count = 0;
  nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);  // In rising order.
  nvrtc().nvrtcGetSupportedArchs(known.data());
  const auto later = std::ranges::upper_bound(known, architecture);
  if (later == known.begin()) {
    fail(ErrorKind::unsupported,
         "{} cannot compile for a GPU of compute capability {}.{}; set WEFT_NVRTC_LIBRARY to an older one, such as "
         "that of the Python package nvidia-cuda-nvrtc-cu12",
         version(), architecture / 10, architecture % 10);
  }
  return {later[-1], later[-1] != architecture};
}

// A kernel asks for so few registers that several groups fit on a unit, and to have its inner loop unrolled. Neither is
// worth a spill, so each further attempt gives up one.
Compiled compile(const std::string& source, Target target) {
  Compiled compiled = compile_once(source, target, 0);
  for (int attempt = 1; attempt <= 2 && compiled.spills; ++attempt) compiled = compile_once(source, target, attempt);
  return compiled;
}

std::string compiler_identity(Target target) {
  return format("{} {}{}{}", version(), options_for(target), prelude, ptx_header);
}

}  // namespace weft::gpu::cuda
