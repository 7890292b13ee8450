// The one gemm: C[M, N] = epilogue(A[M, K] * B[K, N]), for every type, and for matmuls and convolutions alike.
//
// The loop nest. All that differs among types and processors is in the GemmKernel (kernels/gemm/kernel.h).
// blocking.h chooses that and the sizes of the blocks, gemm.cc runs the loops, and jobs.h their body.
//
//   for each matrix of the batch, block of some hundred rows, group, and run of panels   shared among threads
//     fill the indirection table of those rows, unless the last group has
//     for jc in panels, NC at a time         1, or for a matrix unit as many as share one packed A
//       for pc in K, KC at a time            KC x NR of B stays in the second-level cache
//         for ic in rows, MC at a time       all, or for int8 and bfloat16 MC x NR sums stay in the first-level cache
//           kernel.pack_a                    if it has one, and these rows are not packed yet
//           for jr in those NC panels        one at a time, or for a gemv many
//             copy or widen B                unless the kernel can read it as it lies
//             kernel.run                     MR x NR sums at a time in registers, then the epilogue's head
//             the epilogue's tail            after the last pc
//
// A kernel that rounds A to int8 takes the blocks of rows in turn. The threads share its packing, and then its panels.
//
// A is never unfolded. A row of it is some taps, each a contiguous run of k elements, so K = taps * k. The indirection
// table has a pointer for each tap of each row, and a tap in the padding points at a run of padding:
//
//   matmul: 1 tap of K elements      3x3 convolution, channels last: 9 taps of C elements
//
// B is packed into panels of equal width, at most NR columns, each of which a kernel reads straight through. KR rows
// are interleaved, so that one lane holds all that one instruction takes from a column. Zeros fill each tap to KR rows.
//
//   packed[panel][K / KR][width][KR]      float32, float16: KR = 1     b00 b01 b02 ...  b10 b11 b12 ...
//                                         int8:             KR = 4     b00 b10 b20 b30  b01 b11 b21 b31 ...
//                                         int4:             KR = 8     b00 to b70 in one 32-bit word, from its low bits
//                                         ...
//
// Weight-only codes have each block's scales and zeros after it, as BlockScales says.
//
// The layout is fixed when the model is compiled, by the first kernel for the types. The kernel is chosen when the
// sizes are bound, as the cheapest that can read that layout.
#pragma once

#include "backends/cpu/gemm/packing.h"
#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

// Null if the processor has no kernel for those types.
const GemmKernel* find_gemm(const Kernels& kernels, DataType a, DataType b, GemmForm form = GemmForm::panels);

struct Gemm {
  Contraction contraction{};
  const GemmKernel* layout = nullptr;  // From find_gemm().
  // Whether B is in panels. If so, the rhs's place says only where each matrix starts. Only float32 may stay as the
  // model has it.
  bool is_packed = false;
  // The innermost reduced loops, which are each tap's run, where a packed layout depends on that. For a float32 A they
  // are found from the strides when the sizes are bound.
  Order run{};
  uint8_t padding = 0;  // The byte that fills A's padding: its zero point.
  // Only where that is 0, and the weights are finite, so that no NaN depends on how rows are tiled.
  bool skips_padding = false;
  // Whether a kernel may pair terms. Packing clears it if that would not pay, or the weights have structure. Otherwise
  // it scales each column to `paired_magnitude`, and the epilogue's head undoes that, whichever kernel runs.
  bool may_pair = false;
  int64_t column_scales = 0;  // Where the factors for that start in the weights' storage, in floats.
  Precision precision = Precision::strict;

  BlockScales quantization{};  // For weight-only quantisation.
  bool allows_int8_a = false;  // Whether the model lets a kernel round A to int8.
};

Step gemm_step(const Gemm& gemm);

}  // namespace weft::cpu
