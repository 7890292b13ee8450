// The descriptor of a gemm kernel, and the block of C = A * B that one call of it computes. gemm/gemm.h draws the loop
// nest around these calls and the layouts of their operands. To add a kernel, see list.inc.
#pragma once

#include <string>

#include "backends/cpu/kernels/kernels.h"
#include "base/arithmetic.h"
#include "base/function_ref.h"
#include "weft/precision.h"

namespace weft::cpu {

// For weight-only quantisation: B holds unsigned codes, each of which stands for (code - zero) * scale. A panel is
// whole blocks, though K may end within the last. Each has its codes, then a scale for each column, and then perhaps a
// zero for each, so that a panel is one stream through memory.
struct BlockScales {
  int64_t block = 0;  // The rows of B that share a scale: a multiple of the kernel's `kr`. 0 if B has no scales.
  int bits = 8;
  bool is_float16 = false;  // Of the scales and the zeros, which are otherwise float32.
  bool has_zeros = false;   // Or else all are `zero`.
  float zero = 0;

  // Of one block of a panel that is `width` wide.
  int64_t code_bytes(int64_t width) const { return block * bits / 8 * width; }
  int64_t scale_bytes(int64_t width) const { return round_up(width * (is_float16 ? 2 : 4), 4); }
  int64_t block_bytes(int64_t width) const { return code_bytes(width) + (has_zeros ? 2 : 1) * scale_bytes(width); }
  int64_t panel_bytes(int64_t k, int64_t width) const { return divide_up(k, block) * block_bytes(width); }
  // Where the codes of row `k` lie in a panel.
  int64_t offset_of(int64_t k, int64_t width) const {
    return k / block * block_bytes(width) + k % block * bits / 8 * width;
  }
};

// C[m, n] = A[m, taps * k] * B[taps * k, n], where n is at most a panel's width. Strides count elements.
struct GemmBlock {
  int64_t m = 0;
  int64_t n = 0;
  int64_t taps = 1;
  int64_t k = 0;

  // The indirection table. Tap t of row i is k contiguous elements, from a[t * tap_stride + i] + a_offset on.
  const void* const* a = nullptr;
  int64_t tap_stride = 0;
  int64_t a_offset = 0;
  const void* padding = nullptr;  // If not null, an entry that is zeros beside finite weights, and may be skipped.

  const void* b = nullptr;  // Each row is readable up to a whole vector.
  int64_t ldb = 0;          // From kr rows to the next kr, in lanes. For GemmForm::dots, from column to column.
  BlockScales quantization{};
  // A gemv takes several panels at once, each min(ldb, nr) wide, and n then counts the columns of all.
  // BlockScales give their own stride.
  int64_t panel_stride = 0;
  bool goes_back = false;  // It should take them from the last to the first.

  // Of the accumulator's type. A kernel without a head writes whole vectors and may spill past a row's end, so its C is
  // a dense buffer with room to spare. Only one whose A is float32 `accumulates`.
  void* c = nullptr;
  int64_t ldc = 0;
  bool accumulates = false;            // C += A * B, for every block along K but the first.
  const EpilogueHead* head = nullptr;  // Null for every block along K but the last.

  std::byte* packed_a = nullptr;    // What the kernel's pack_a() writes, and its run() reads.
  std::byte* packed_b = nullptr;    // The same for pack_b(), or the room that `expanded_bytes` asks for.
  const GemmBlock* next = nullptr;  // If not null, run() does pack_b(*next) while it multiplies.
  // If not null, run() may call it between its steps. It gives false once there is nothing left to do.
  const FunctionRef<bool()>* side_work = nullptr;

  // Weights that a later block reads, to be fetched into the cache meanwhile.
  const std::byte* prefetch = nullptr;
  int64_t prefetch_bytes = 0;

  template <class T>
  const T* row_of_a(int64_t tap, int64_t row) const {
    return static_cast<const T*>(a[tap * tap_stride + row]) + a_offset;
  }
};

// What a kernel is chosen by. K is taps * k.
struct GemmSize {
  int64_t m = 0;
  int64_t n = 0;
  int64_t taps = 1;
  int64_t k = 0;
  int64_t block = 0;  // As in BlockScales.

  double multiply_adds() const { return static_cast<double>(m * n) * static_cast<double>(taps * k); }
};

enum class GemmForm : uint8_t {
  panels,     // Vectors run along N, and B is in panels.
  dots,       // Vectors run along K, and each column of B is contiguous.
  depthwise,  // As `panels`, but column j of B multiplies only element j of each tap of A, and k is 1.
};

// A kernel that pairs terms needs the root mean square of each column of B to be about this. A column's norm is then
// below 1 for any likely K, so its sums can overflow only where the norm of a row of A does.
inline constexpr float paired_magnitude = 0x1p-8F;

struct IntegerWinograd;

struct GemmKernel {
  static constexpr double unable = std::numeric_limits<double>::infinity();

  // Its name is both: "int8_gemm_avx_vnni".
  std::string_view kind;
  std::string_view instructions;
  CpuFeatures features = 0;  // That it needs.

  DataType a = float32;
  DataType b = float32;
  DataType accumulator = float32;
  GemmForm form = GemmForm::panels;
  Precision precision = Precision::strict;  // The strictest under which it may be used.
  // Its pack_a() rounds A to int8, which the model must allow. That is done first, and once for all threads.
  bool quantizes_a = false;
  // It is accurate only relative to norms, so the weights must have no structure, and gains only with spare adders.
  bool pairs_terms = false;
  // For a matrix unit that packs A in tiles of 16 rows, and takes all of K at once: run() calls `side_work`.
  bool takes_side_work = false;
  // Its A is bfloat16, yet it writes C exactly, after a head that may read and store bfloat16.
  bool has_bfloat16_head = false;

  int mr = 1;          // The rows of its register tile.
  int nr = 1;          // The columns of that tile, and so of the widest panel.
  int kr = 1;          // The rows of B that are interleaved, so that one lane takes them in one instruction.
  int lanes = 1;       // A panel's width is a multiple of this.
  int k_multiple = 1;  // Zeros pad each panel to a multiple of so many rows.
  int panels = 1;      // That it reads side by side. If more than 1, a call may have any number.
  int64_t max_kc = 0;  // Fixes KC, if the result's bits depend on it. K is cut only for a float32 A and kr = 1.

  // Estimated cycles, or `unable`. The first kernel in the list for a pair of types lays the weights out. Of those with
  // its a, b, form, nr, kr and lanes, the cheapest runs, and in a tie the earlier.
  double (*cost)(const GemmKernel&, const GemmSize&) = nullptr;
  void (*run)(const GemmBlock&) = nullptr;

  // For a kernel that cannot read an operand where it lies. The bytes are those of one row of A or one column of B.
  void (*pack_a)(const GemmBlock&) = nullptr;
  void (*pack_b)(const GemmBlock&) = nullptr;
  int64_t (*packed_bytes)(const GemmSize&) = nullptr;
  // For a run() that expands its panel's codes to bytes, or interleaves its rows: the room that each column takes.
  int64_t (*expanded_bytes)(const GemmSize&) = nullptr;
  // For compressed weights: writes the block's B as float32 [k][ldb], so that the kernels for float32 can take it too.
  // It is called on the kernel that laid the weights out, and `a_offset` is the block's first k.
  void (*widen_b)(const GemmBlock&, float* rows) = nullptr;
  // For a kernel of bytes that gains from taking 3x3 filters as int16.
  const IntegerWinograd* winograd = nullptr;
  // For a matrix unit: a thread calls run() only between these two.
  void (*enter)() = nullptr;
  void (*leave)() = nullptr;

  std::string name() const { return std::string(kind).append("_").append(instructions); }
  bool has_head() const { return a == float32 || has_bfloat16_head; }
  bool is_matrix_unit() const { return enter != nullptr; }
};

// The cost of a kernel that does `per_cycle` vectors of multiply-adds, each lane taking `kr` terms.
template <int per_cycle>
double vector_cost(const GemmKernel& kernel, const GemmSize& size) {
  return GemmSize{size.m, round_up(size.n, kernel.lanes), size.taps, size.k}.multiply_adds() /
         (per_cycle * kernel.lanes * kernel.kr);
}

// Each file in this folder exports its kernels as one of these.
using GemmKernels = std::span<const GemmKernel>;
#define WEFT_GEMM_KERNELS(file) extern const GemmKernels file##_gemm;
#include "backends/cpu/kernels/gemm/list.inc"
#undef WEFT_GEMM_KERNELS

}  // namespace weft::cpu
