// CUDA's own words, and those of weft's ptx.h, in C++ for the host. The instructions are as the PTX manual has them.
#include "machine.h"

static weft::stand_in::Machine* machine;

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define threadIdx machine->thread
#define blockIdx machine->group
#define __syncthreads machine->barrier

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, x)

#define REAL_FUNCTION(name) \
  template <class... Rest> static float name(float x, Rest... rest) { return __builtin_##name##f(x, rest...); } \
  template <class... Rest> static double name(double x, Rest... rest) { return __builtin_##name(x, rest...); }
REAL_FUNCTION(fabs) REAL_FUNCTION(rint) REAL_FUNCTION(ceil) REAL_FUNCTION(floor) REAL_FUNCTION(sqrt) REAL_FUNCTION(exp)
REAL_FUNCTION(expm1) REAL_FUNCTION(log) REAL_FUNCTION(log1p) REAL_FUNCTION(sin) REAL_FUNCTION(cos) REAL_FUNCTION(tan)
REAL_FUNCTION(tanh) REAL_FUNCTION(erf) REAL_FUNCTION(erfc) REAL_FUNCTION(fmod) REAL_FUNCTION(pow) REAL_FUNCTION(fma)
REAL_FUNCTION(fmax) REAL_FUNCTION(fmin)
template <class T> static T min(T a, T b) { return a < b ? a : b; }
template <class T> static T max(T a, T b) { return a < b ? b : a; }

template <class T>
struct Warp {
  explicit Warp(const T& own) : slots(machine->exchange(&own, sizeof(T))) {}
  const T& operator[](unsigned lane) const { return *(const T*)(slots + lane * weft::stand_in::slot_bytes); }

  const char* slots;
  unsigned lane = machine->thread.x % 32;
};

template <class T>
static T __shfl_xor_sync(unsigned, T value, unsigned distance) {
  const Warp<T> warp(value);
  return warp[warp.lane ^ distance];
}

#define SHARED_BLOCK(name, bytes) uint4* const name = (uint4*)machine->shared_block
#define AWAIT_INPUTS
#define quick_exp2 __builtin_exp2f
#define PREFETCH(pointer) (void)*(const volatile char*)(pointer)

static float from_f16(unsigned bits) { return (float)__builtin_bit_cast(_Float16, (unsigned short)bits); }
static unsigned short to_f16(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }

// Lanes 8m to 8m + 7 point at the rows of matrix m. Lane 4r + p receives the pair p of its row r.
static void load_matrices(unsigned* to, const char* line, bool is_transposed = false) {
  if ((unsigned long)line % 16 != 0) __builtin_trap();
  const Warp<uint4> rows(*(const uint4*)line);
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](unsigned row, unsigned column) -> unsigned {
      return ((const unsigned short*)&rows[8 * matrix + (is_transposed ? column : row)])[is_transposed ? row : column];
    };
    to[matrix] = element(rows.lane / 4, rows.lane % 4 * 2) | element(rows.lane / 4, rows.lane % 4 * 2 + 1) << 16;
  }
}
static void load_transposed_matrices(unsigned* to, const char* line) { load_matrices(to, line, true); }

static void mma(float* sums, const unsigned* a, const unsigned* b, float (*widen)(unsigned)) {
  struct Fragments { unsigned a[4], b[2]; };
  const Warp<Fragments> warp({{a[0], a[1], a[2], a[3]}, {b[0], b[1]}});
  for (unsigned sum = 0; sum < 4; ++sum) {
    const unsigned row = warp.lane / 4 + sum / 2 * 8, column = warp.lane % 4 * 2 + sum % 2;
    for (unsigned k = 0; k < 16; ++k) {
      const unsigned left = warp[row % 8 * 4 + k % 8 / 2].a[row / 8 + k / 8 * 2] >> k % 2 * 16;
      const unsigned right = warp[column * 4 + k % 8 / 2].b[k / 8] >> k % 2 * 16;
      sums[sum] += widen(left) * widen(right);
    }
  }
}
static void mma_float16(float* sums, const unsigned* a, const unsigned* b) { mma(sums, a, b, from_f16); }

#if __CUDA_ARCH__ >= 800
static void mma_bfloat16(float* sums, const unsigned* a, const unsigned* b) {
  mma(sums, a, b, [](unsigned bits) { return __uint_as_float(bits << 16); });
}
#define COPY_4(to, from, is_there) machine->start_copy(to, from, 4, is_there)
#define COPY_8(to, from, is_there) machine->start_copy(to, from, 8, is_there)
#define COPY_16(to, from, is_there) machine->start_copy(to, from, 16, is_there)
#define COMMIT_COPIES machine->commit_copies()
#define AWAIT_COPIES machine->await_copies
#endif

// Every argument is a pointer or an i64.
template <class... Parameters>
static void call(void (*kernel)(Parameters...), const unsigned long long* arguments) {
  struct InOrder {
    InOrder(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  InOrder{kernel, (Parameters)*arguments++...};
}
template <class... Parameters>
constexpr unsigned count_parameters(void (*)(Parameters...)) { return sizeof...(Parameters); }

#define EXPORT_KERNEL(name) \
  extern "C" const unsigned argument_count = count_parameters(name); \
  extern "C" void entry(weft::stand_in::Machine* given, const unsigned long long* arguments) { \
    machine = given; \
    call(name, arguments); \
  }
