// The CPU engine's inner loops. They are written once, and each instruction set exports one table of them.
// A kernel knows no graph and no thread, and never reads or writes past the elements that it is given.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "base/cpu_info.h"
#include "base/data_type.h"
#include "ir/scalar_op.h"

namespace weft::cpu {

using ir::ScalarOp;

// A rectangle of elements. Strides count elements, and may be zero or negative.
template <class Pointer>
struct Plane {
  Pointer data;
  int64_t row_stride;
  int64_t column_stride;
};

// An argument of an element-wise kernel: element i is at data[i & mask], give or take a multiple of `uniform_length`.
// So a mask of 0 repeats one value, of which `data` must hold that many copies.
struct Stream {
  static constexpr int64_t uniform_length = 64;
  const void* data = nullptr;
  int64_t mask = -1;
};

inline constexpr size_t max_element_arguments = 5;
// `result` may be an argument of the same type.
using ElementKernel = void (*)(const Stream* arguments, void* result, int64_t count);
// Formulas of float32 that common operators lower to. Their arguments are a, b, c, d and e.
enum class FloatIdiom : uint8_t {
  standardize,   // (a - b) * c + d
  ramp,          // min(max(a * b + c, d), e)
  leaky,         // a < b ? a * c : a
  softsign,      // a / (|a| + b)
  magnitude_is,  // |a| == b
  if_extreme,    // a == b || a != a ? c : d, where those two are int32
};
// Combines the `columns` > 0 contiguous elements of each row into one element of `results`.
using ReduceKernel = void (*)(const void* elements, int64_t row_stride, int64_t rows, int64_t columns, void* results);

// The first operations of an epilogue (steps/epilogue.h), which a kernel applies before it stores its sums:
// clamp(sum * scale[column] + bias[column] + residual[row, column], low, high). Null parts are skipped.
struct EpilogueHead {
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  int64_t residual_stride = 0;  // From row to row.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool clamps = false;
  // Only for the kernels that say so, with AVX-512 BF16. The first takes the place of `residual`.
  const uint16_t* bfloat16_residual = nullptr;
  bool stores_bfloat16 = false;

  // The same, for a block whose corner is there.
  EpilogueHead at(int64_t row, int64_t column) const {
    const auto moved = [](const auto* first, int64_t by) { return first != nullptr ? first + by : nullptr; };
    return {moved(scale, column),
            moved(bias, column),
            moved(residual, row * residual_stride + column),
            residual_stride,
            low,
            high,
            clamps,
            moved(bfloat16_residual, row * residual_stride + column),
            stores_bfloat16};
  }
};

// One of the further operations. It replaces each x, which starts as the sum, and rounds as the scalar operation does.
struct EpilogueOp {
  enum class Kind : uint8_t {
    add_integer,
    sub_integer,
    to_float,
    add,
    sub,
    mul,
    div,
    min,
    max,
    add_bfloat16,
    leaky,  // x < 0 ? x * operand : x
    save,   // Keeps x, for an operand without data to read later: x * tanh(x) is save, tanh, mul.
    unary,  // function(x)
    silu,   // x * sigmoid(x)
    gate,   // x * (clamp(x * factor + term, low, high) * number), as in hard-swish.
    round,
    to_byte,   // Truncates into the range, and leaves a float.
    add_bytes  // x + (float(operand ^ flip) - term) * factor, where the operand is uint8.
  };

  Kind kind = Kind::add;
  Plane<const void*> operand{};  // Its column stride is 0 or 1.
  float factor = 1;
  float term = 0;
  float low = 0;
  float high = 0;
  int32_t flip = 0;
  ElementKernel function = nullptr;
};

// Those operations, for a block of sums that is still in the cache.
struct EpilogueTail {
  std::span<const EpilogueOp> ops;
  const void* sums;     // int32 or float32. They may lie in the result.
  int64_t stride;       // Of their rows.
  Plane<void*> result;  // With contiguous rows.
  DataType type;        // Of the result: int32, float32, bfloat16 or a byte.
  int64_t first_row;    // Of the block, in the result and the operands.
  int64_t first_column;
  int64_t rows;
  int64_t columns;
  bool rounds_natively;  // To bfloat16, with AVX-512's instruction, which flushes subnormals.
};

// Output pixels in some lines, of a depthwise convolution or a pooling. Channels are contiguous. They are taken in
// tiles, and each tile's windows have the same taps inside the image.
struct WindowRun {
  static constexpr int tile_pixels = 8;

  // The longest segments that there is a kernel for, of which a line of `taps` is a whole number.
  static constexpr int segment_taps(ScalarOp op, int64_t taps) {
    for (const int length : {7, 5, 3}) {
      if (taps % length == 0 && (op == ScalarOp::mul || length < 7)) return length;
    }
    return 1;
  }

  // Neighbouring taps. Pixel p of a tile has tap t in column p * stride + t, where the kernel fixes the stride.
  struct Segment {
    int64_t input;     // From `input` to the first column.
    int64_t weight;    // From `weights` to the first tap.
    uint32_t columns;  // A bit for each that is to be read.
  };
  const void* input;     // The output is bytes if this is, and otherwise as the head says.
  int64_t input_stride;  // From column to column.
  std::span<const Segment> segments;
  const float* weights;
  int64_t weight_stride;  // From tap to tap.
  void* output;
  int64_t output_stride;
  int64_t pixels;
  int64_t channels;
  EpilogueHead head;  // It may read and store bfloat16.
  // For a convolution in small groups, as passes::RotatingContract has it. Their size is a power of two, up to a
  // vector.
  int64_t group_size = 1;
  int64_t turn_stride = 0;      // In the weights.
  bool shares_weights = false;  // Whether each tap has just one vector of them, for all channels.

  struct Lines {
    int64_t count = 1;
    int64_t input = 0;  // From one to the next, in bytes, as is the next.
    int64_t output = 0;
    int64_t residual = 0;
  } lines{};

  // Moves on to the next of those.
  void advance() {
    input = static_cast<const std::byte*>(input) + lines.input;
    output = static_cast<std::byte*>(output) + lines.output;
    if (head.residual != nullptr) head.residual += lines.residual;
    if (head.bfloat16_residual != nullptr) head.bfloat16_residual += lines.residual;
  }
};
using WindowKernel = void (*)(const WindowRun&);

// Rows of two output channels or a few more, from planes that are already padded and are readable up to a whole vector.
struct PlanarRun {
  static constexpr int max_channels = 4;
  struct Channel {
    const float* weights = nullptr;  // One for each tap.
    float* output = nullptr;
    EpilogueHead head{};  // With one scale and one bias for all columns.
  };
  const float* input;
  int64_t input_stride;  // From one row of the output to the next.
  std::span<const int64_t> taps;
  const Channel* channels;
  int64_t output_stride;
  int64_t rows;
  int64_t columns;
};
using PlanarKernel = void (*)(const PlanarRun&);

using CopyKernel = void (*)(Plane<const void*> from, Plane<void*> to, int64_t rows, int64_t columns);

// Each column of `to` gets the running combination of that column of `from`, which starts from `identity`.
using ScanKernel = void (*)(Plane<const void*> from, Plane<void*> to, int64_t rows, int64_t columns,
                            const void* identity, bool exclusive);

// Indices into one axis of a tensor. Each is clamped to [-size, size - 1], and counts from the end if negative.
struct Indices {
  const void* data;  // Need not be aligned.
  int64_t data_stride;
  int64_t size;
  int64_t stride;
};
// Adds to each offset how far its index leads. With a `ramp`, offset i starts from i * *ramp instead.
using LocateKernel = void (*)(const Indices&, const int64_t* ramp, int64_t* offsets, int64_t count);

// Run i is at indexed + offsets[i] and at listed + i * listed_stride, in elements. Neither need be aligned.
struct Picks {
  std::byte* indexed;
  const int64_t* offsets;
  std::byte* listed;
  int64_t listed_stride;
  int64_t count;
  int64_t run_length;
};
using PickKernel = void (*)(const Picks&);

// result[i] = sum over t of source[indices[i, t]] * weights[i, t], where each is a contiguous run. The terms are added
// in order, and each is rounded first.
struct Interpolation {
  const void* source = nullptr;
  int64_t source_stride = 0;
  const int64_t* indices = nullptr;
  const float* weights = nullptr;
  int64_t taps = 0;
  float* result = nullptr;
  int64_t result_stride = 0;
  int64_t count = 0;
  int64_t run_length = 0;
  // Runs that are shorter than a vector may come in several lines, which are so far apart.
  int64_t lines = 1;
  int64_t source_line_stride = 0;
  int64_t result_line_stride = 0;
};
using InterpolationKernel = void (*)(const Interpolation&);

// Each row of the source becomes `down` contiguous rows, in which each of its elements comes `across` times.
struct Repetition {
  Plane<const void*> source;
  void* result;
  int64_t rows;
  int64_t columns;
  int64_t down;
  int64_t across;
  int64_t row_stride;  // In the result: from one row's first copy to the next row's, and from copy to copy.
  int64_t copy_stride;
};
using RepeatKernel = void (*)(const Repetition&);

// Rectangles of terms, each of which is added to one of the sums, in several layers. Rectangles and their rows may
// overlap in the sums, and are taken in order. Layers do not.
struct Overlaps {
  struct Piece {
    int64_t terms;  // The offset of its corner, as is the next.
    int64_t sums;
    int64_t rows;
    int64_t columns;
  };
  Plane<const float*> terms;
  Plane<float*> sums;
  std::span<const Piece> pieces;
  int64_t layers;
  int64_t terms_layer_stride;
  int64_t sums_layer_stride;
};

// Each of `length` contiguous elements.
struct Rows {
  static constexpr int64_t max_count = 32;
  const float* input;
  int64_t input_stride;
  float* output;
  int64_t output_stride;
  int64_t count;
  int64_t length;
};

// Of x - pivot. The variance is a difference, which cancels unless the pivot is near the mean. Most activations are
// near enough to 0, and so need one pass.
struct Deviations {
  static constexpr int max_passes = 3;

  double variance() const { return std::max(mean_square - mean * mean, 0.0); }
  bool are_centred() const { return mean * mean <= 2 * variance() && mean_square <= std::numeric_limits<float>::max(); }

  double mean = 0;
  double mean_square = 0;
};

// For each of some contiguous columns, the sum of x - pivot over the rows, and that of its square.
struct ColumnMoments {
  const float* input;
  int64_t stride;
  int64_t rows;
  int64_t columns;
  const float* pivots;
  float* sums;
  float* squares;
};

// (input - mean) / sqrt(variance + epsilon) * scale + bias; `scale` and `bias` may be null.
using NormalizationKernel = void (*)(const Rows&, const float* scale, const float* bias, double epsilon);

// The angles for some Rows, as in ops::Rope. Strides are from row to row.
struct Rotation {
  const float* cosines;
  int64_t cosine_stride;
  const float* sines;
  int64_t sine_stride;
  int64_t pairs;
  bool interleaved;
  bool per_feature;
};

// One step of an online softmax. Dense rows of scores become their weights among all the scores so far, and what the
// earlier weights have summed is scaled down to make room. A row whose total is 0 or NaN gets weights of 0.
struct SoftmaxTile {
  static constexpr int64_t max_rows = 96;
  float* scores;
  int64_t rows;
  int64_t columns;
  float* highest;  // For each row, its highest score so far,
  float* totals;   // and the sum of e^(score - highest).
  float* sums;     // Dense rows.
  int64_t sum_length;
};

// C[m, n] = A[m, k] * B[k, n] * scale, or C plus that, where A has so few rows that reading B is most of the work. B is
// an attention's keys or values as they lie: lines of contiguous elements, which run along either k or n.
struct ThinProduct {
  int64_t m;
  int64_t n;
  int64_t k;
  const void* const* a;  // Rows of float32.
  const void* b;
  int64_t ldb;  // From line to line.
  float* c;
  int64_t ldc;
  float scale;
  bool accumulates;
  // Lines like those of B that will be read next, to be fetched into the cache meanwhile. They need not exist.
  const void* next;
};
using ThinKernel = void (*)(const ThinProduct&);

// Along one axis, Winograd's method gives some outputs of a filter from a product at each of a few points.
struct WinogradSide {
  int outputs = 1;
  int taps = 1;

  constexpr int points() const { return outputs + taps - 1; }
  bool operator==(const WinogradSide&) const = default;
};

// The sides are (2, 3), (4, 3) or (2, 5). `down` is the same as `across`, or for the last two it may be (1, 1).
struct WinogradShape {
  WinogradSide down{};
  WinogradSide across{};

  constexpr int taps() const { return down.taps * across.taps; }
  constexpr int points() const { return down.points() * across.points(); }
};

// The pixels of an image that one transform reads. Their channels are contiguous.
struct PatchInput {
  // Each is transformed alone, and the result sums over them all.
  struct Slice {
    const float* const* pixels;  // One for each point.
    const float* channel_gains;  // The square of how much each channel counts in the result. Whole vectors.
    float* points;
  };
  std::span<const Slice> slices;
  int64_t rows;  // Of outputs.
  int64_t columns;
  bool has_rim;  // False if it spans the whole image, so that its outermost pixels may all be padding.
  int64_t channels;
  int64_t next_patch;  // From each pixel to the same of the next patch, which is fetched meanwhile.
};

// Totals over a panel of weights, each `width` long. A kernel adds the rows of one tap to them.
struct PanelTotals {
  int64_t width;  // In whole vectors.
  float* positives;
  float* negatives;
  float* magnitudes;
  float* squares;
  // These have a vector for each row instead, of which the lanes add up to its total.
  float* row_magnitudes;
  float* row_nonzeros;
};

// The pixels of a result that one transform gives, or fewer at an edge. Their channels are contiguous.
struct Patch {
  Plane<float*> output;
  int64_t rows;
  int64_t columns;
  int64_t channels;
  EpilogueHead head;  // Its residual's stride is from column to column.
  int64_t residual_row_stride;
};

// To and from the points at which a convolution is a gemm. They are read and written in whole vectors.
struct Winograd {
  // From an array of `count` elements for each tap, one after another, to one for each point.
  void (*filter)(const float* taps, int64_t count, float* points, int64_t point_stride);
  // Gives whether every output of the patch would be accurate relative to its own window.
  bool (*input)(const PatchInput& patch, int64_t point_stride);
  void (*output)(const float* points, int64_t point_stride, const Patch& patch);
};

struct GemmKernel;
struct Requantization;

// One sequence's step through an LSTM or a GRU. Each gate sees the sum of its parts of `given` and `recalled`.
struct Gates {
  const float* given;                 // From the input.
  const float* recalled;              // From the hidden state.
  const float* recalled_after_reset;  // For a GRU's last gate, if that sees the state after its reset. Or else null.
  std::array<int64_t, 4> starts;      // Of those parts: i, o, f and g, or z, r and n.
  int64_t length;
  float* hidden;  // The states are updated in place.
  float* cell;
  float* output;  // A copy of the new hidden state.
};

struct Kernels {
  static constexpr int max_scan_lines = 1024;

  std::string_view name{};
  int lanes;  // Of float32.

  // Types are those of the arguments, and are C++'s: no 4-bit type, bool or narrow float, except that `cast` converts
  // between the narrow floats and float32, and from float64 to them. Comparisons and select's condition are bytes.
  ElementKernel (*element)(ScalarOp op, DataType type);
  ElementKernel (*cast)(DataType from, DataType to);
  ElementKernel silu;  // a * sigmoid(a), of float32.
  // Idioms of three arguments, or null: second(first(a, b), c), cast(round_even(a / b) + c) and (cast(a) - b) * c.
  ElementKernel (*pair)(ScalarOp first, ScalarOp second);
  ElementKernel (*quantize)(DataType to);
  ElementKernel (*dequantize)(DataType from);
  ElementKernel (*idiom)(FloatIdiom idiom);
  ElementKernel (*scale)(bool rounds_twice);
  // cast(min(max(scale(a, b, c), d), e)), or null. All but `a` are numbers, and the type holds both bounds.
  ElementKernel (*rescale)(bool rounds_twice, DataType to);
  ElementKernel multiply_int16;                        // int32(a) * b
  ElementKernel look_up;                               // Of bytes, in the table of 256 that is its second argument.
  ReduceKernel (*reduce)(ScalarOp op, DataType type);  // add, mul, min or max.
  ReduceKernel (*reduce_columns)(ScalarOp op, DataType type);  // Of float32 or int32, with a result for each column.
  ReduceKernel greatest_magnitude;                             // Of float32.
  ScanKernel (*scan)(ScalarOp op, DataType type);
  CopyKernel (*copy)(size_t element_size);
  LocateKernel (*locate)(DataType index_type);
  PickKernel (*gather)(size_t element_size);
  PickKernel (*scatter)(size_t element_size);

  void (*fill_ramp)(const void** pointers, int64_t count, const void* first, int64_t step);  // In bytes.
  void (*epilogue)(const EpilogueTail&);
  void (*requantize)(const Requantization&);
  Winograd (*winograd)(WinogradShape shape);
  void (*total_panel)(const float* panel, int64_t rows, const PanelTotals& totals);

  // `op` is mul for convolution, or add or max for pooling. The stride is 1 or, for several taps, 2.
  WindowKernel (*window)(ScalarOp op, DataType input, int taps, int stride);
  WindowKernel (*max_pool_bytes)(DataType type);  // With segments of one tap.
  PlanarKernel (*planar)(int channels);

  InterpolationKernel (*interpolate)(DataType source);  // float32 or a byte.
  RepeatKernel (*repeat)(size_t element_size);
  void (*overlap_add)(const Overlaps&);
  void (*softmax)(const Rows&);
  void (*log_softmax)(const Rows&);
  void (*online_softmax)(const SoftmaxTile&);
  ThinKernel (*thin_product)(DataType b, bool lines_run_along_k);  // float32, float16 or bfloat16.
  NormalizationKernel layer_norm;
  NormalizationKernel rms_norm;                                                            // Takes the mean to be 0.
  Deviations (*row_moments)(const float* row, int64_t length, float pivot, double share);  // Each sum times the share.
  void (*column_moments)(const ColumnMoments&);
  void (*rope)(const Rows&, const Rotation&);
  void (*lstm_gates)(const Gates&);
  void (*gru_gates)(const Gates&);
  void (*gru_reset)(const Gates&);  // Changes no state. Its output is the hidden state after the reset.

  // The processor, with only the features of this instruction set, and the gemm kernels that need no others.
  CpuInfo cpu{};
  std::span<const GemmKernel* const> gemms{};
  const GemmKernel* float_gemm = nullptr;   // The general one for float32, on which other algorithms build.
  const GemmKernel* forced_gemm = nullptr;  // Runs wherever it can, whatever its cost.
};

// The tables that this processor can run, the fastest first.
std::span<const Kernels* const> supported_kernels();
// A table for each gemm kernel that it can run, in which that one is forced.
std::span<const Kernels> forced_gemm_kernels();

// Each exists only on its own architecture, and lacks its name and the last four fields.
extern const Kernels avx512_kernels;
extern const Kernels avx2_kernels;
extern const Kernels sse4_kernels;
extern const Kernels neon_kernels;
extern const Kernels portable_kernels;

}  // namespace weft::cpu
