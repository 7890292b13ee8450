// The CPU engine's inner loops. They are written once, and each instruction set exports one table of them.
// A kernel knows no graph and no thread, and never reads or writes past the elements that it is given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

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
// Combines the `columns` > 0 contiguous elements of each row into one element of `results`.
using ReduceKernel = void (*)(const void* elements, int64_t row_stride, int64_t rows, int64_t columns, void* results);

// What happens to a sum before it is stored: clamp(sum * scale[column] + shift[column] + residual, low, high).
// Null parts are skipped.
struct EpilogueHead {
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* residual = nullptr;
  int64_t residual_stride = 0;  // From row to row.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool clamps = false;
};

// A few rows and columns of C = A * B, held in registers. A row of A is `taps` runs of `depth` elements, each found
// through a pointer, which makes a convolution a matrix product without copying its image.
struct Tile {
  const float* const* a;  // a[tap * tap_stride + row] + a_offset
  int64_t tap_stride;
  int64_t a_offset;
  int64_t taps;
  int64_t depth;
  const float* b;  // taps * depth rows, readable up to a whole vector.
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  int64_t columns;
  bool resumes = false;                  // Whether C holds the sums so far.
  const EpilogueHead* finish = nullptr;  // Null while the sums are partial.
  // Fetched into the cache meanwhile, `prefetch_step` bytes further for each row of B.
  const std::byte* prefetch = nullptr;
  int64_t prefetch_step = 0;
  int64_t panel_stride = 0;  // Of B, for a kernel that takes several panels.
};
// A kernel for dot products takes the same description, but its B is a column every `b_stride`, each one contiguous.
using TileKernel = void (*)(const Tile&);

// Output pixels in a row whose windows have the same taps inside the image. Channels are contiguous.
struct WindowRun {
  struct Tap {
    int64_t input;   // From `input`, for the first pixel.
    int64_t weight;  // From `weights`.
  };
  const float* input;
  int64_t input_stride;  // From pixel to pixel.
  std::span<const Tap> taps;
  const float* weights;
  float* output;
  int64_t output_stride;
  int64_t pixels;
  int64_t channels;
  const EpilogueHead* finish;
};
using WindowKernel = void (*)(const WindowRun&);

// One or two rows of a depthwise 3x3 convolution. Channels are contiguous.
struct Depthwise3x3 {
  static constexpr int max_rows = 2;
  // The rows of the image under them, from column `first` on. One in the padding is zeros with no stride.
  const float* inputs[2 * max_rows + 1];
  int64_t input_strides[2 * max_rows + 1];  // From pixel to pixel.
  int64_t first;  // Columns of the windows, counted from the first one's corner, that lie inside the image.
  int64_t end;
  Plane<const float*> weights;
  Plane<float*> output;
  int64_t pixels;
  int64_t channels;
  EpilogueHead finish;  // Without an residual.
};
using Depthwise3x3Kernel = void (*)(const Depthwise3x3&);

// Rows of a few output channels, from planes that are already padded and are readable up to a whole vector.
struct PlanarRun {
  static constexpr int max_channels = 4;
  struct Channel {
    const float* weights = nullptr;  // One for each tap.
    float* output = nullptr;
    EpilogueHead finish{};  // With one scale and one shift for all columns.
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

// result[i] = source[below[i]] * (1 - weights[i]) + source[above[i]] * weights[i], where each is a contiguous run.
struct Interpolation {
  const float* source;
  int64_t source_stride;
  const int64_t* below;
  const int64_t* above;
  const float* weights;
  float* result;
  int64_t result_stride;
  int64_t count;
  int64_t run_length;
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
  const float* const* pixels;  // One for each point.
  int64_t rows;                // Of outputs.
  int64_t columns;
  bool has_rim;  // False if it spans the whole image, so that its outermost pixels may all be padding.
  int64_t channels;
  const float* channel_gains;  // The square of how much each channel counts in the result. Whole vectors.
};

// Totals over a panel of weights, each `width` long. A kernel adds the rows of one tap to them.
struct PanelTotals {
  int64_t width;  // In whole vectors.
  float* positives;
  float* negatives;
  float* magnitudes;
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
  EpilogueHead finish;  // Its residual's stride is from column to column.
  int64_t residual_row_stride;
};

// To and from the points at which a convolution is a plain product. They are read and written in whole vectors.
struct Winograd {
  // From an array of `count` elements for each tap, one after another, to one for each point.
  void (*filter)(const float* taps, float* points, int64_t count);
  // Gives whether every output of the patch would be accurate relative to its own window.
  bool (*input)(const PatchInput& patch, float* points, int64_t point_stride);
  void (*output)(const float* points, int64_t point_stride, const Patch& patch);
};

// Some rows of one panel of C = A * B: uint8 by int8 into int32, which is exact, or bfloat16 into float32. A lane takes
// the terms in a word of four bytes at once. A is found as for a Tile.
struct NarrowPanel {
  static constexpr int word = 4;
  const void* const* a;  // a[tap * tap_stride + row]
  int64_t tap_stride;
  int64_t a_offset;  // Of a depthwise panel's first column.
  int64_t taps;
  int64_t depth;    // In bytes.
  const int8_t* b;  // For each tap, and each word of its depth, each column's word. Zeros fill words and vectors.
  int32_t* c;       // Dense, and writable a vector past its end.
  int64_t rows;
  int64_t columns;
  const int8_t* prefetch;  // Each row fetches its share of the next panel into the cache, from here on.
  int64_t prefetch_share;
  const uint32_t* staged = nullptr;  // The rows, for kernels that have them staged.
};
using NarrowKernel = void (*)(const NarrowPanel&);

// A block of sums on its way to memory. It takes each stage in registers, where one after another they round as the
// scalar operations do.
struct Passage {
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
    round,
    to_byte,    // Truncates into the range, and leaves a float.
    add_bytes,  // x + (float(operand ^ flip) - term) * factor, where the operand is uint8.
    // These round less often than the operations that they stand for.
    scale,     // x * factor + term
    quantize,  // The same, rounded to an integer in the range. NaN gives any number.
    mix_bytes  // x + float(operand ^ flip) * factor
  };
  struct Stage {
    Kind kind;
    Plane<const void*> operand{};  // Its column stride is 0 or 1.
    float factor = 1;
    float term = 0;
    float low = 0;
    float high = 0;
    int32_t flip = 0;
  };
  std::span<const Stage> stages;
  const int32_t* sums;  // Dense, and readable a vector past their end.
  Plane<void*> result;  // With contiguous rows.
  DataType type;        // Of the result: int32, float32, bfloat16 or a byte.
  int64_t first_row;    // Of the sums, in the result and the operands.
  int64_t first_column;
  int64_t rows;
  int64_t columns;
};

struct NarrowKernels {
  int lanes;  // Of sums.
  int panel_vectors;
  NarrowKernel (*bytes)(int vectors);
  // Each column has its own column of A, and B has one byte for it at each tap.
  NarrowKernel (*depthwise_bytes)(int vectors);
  NarrowKernel (*bfloat16)(int vectors) = nullptr;  // Null if the processor has no such product.
  // If not null, `bytes` reads rows as this writes them: `staged_parts` words for each word of each tap, and one more.
  void (*stage_rows)(const NarrowPanel&, uint32_t* staged) = nullptr;
  int64_t staged_parts = 0;

  int64_t panel_width() const { return int64_t{lanes} * panel_vectors; }
};

// Products of float32 from bfloat16 parts. A tile may have any height. If it has several taps, each is whole vectors.
struct SplitKernels {
  struct Slabs {
    const std::byte* rows;
    const std::byte* columns;
  };

  int parts;  // Of each factor.
  void (*split_rows)(const Tile&, int64_t rows, std::byte* slabs);
  void (*split_columns)(const Tile&, std::byte* slabs);
  // Splits the columns of the `next` tile meanwhile.
  void (*multiply)(const Tile&, int64_t rows, Slabs slabs, const Tile& next, std::byte* next_slabs);
};

// A unit beside the vector registers that multiplies whole matrices. It cannot follow pointers, so rows are first
// copied into slabs: `side` rows of one line each, a slab after another along the depth.
struct MatrixUnit {
  static constexpr int64_t side = 16;
  static constexpr int64_t line_bytes = 64;

  // A thread multiplies only between these two.
  void (*claim)();
  void (*release)();

  // Zeros fill B up to a whole line of depth, and C has room for whole slabs.
  void (*gather)(const NarrowPanel&, std::byte* slabs);
  void (*bytes)(const NarrowPanel&, const std::byte* slabs);
  void (*bfloat16)(const NarrowPanel&, const std::byte* slabs);

  SplitKernels exact;
  SplitKernels rounded;
};

// A panel of weights that stay compressed in memory: float16, or unsigned codes that stand for (code - zero) * scale.
struct CodedPanel {
  const void* codes;    // float16: a row after another. Otherwise each column's word of codes, for each word of depth.
  const float* scales;  // A row for each block. Null for float16.
  const float* zeros;   // The same, or null if all are `zero`.
  float zero;
  int64_t width;  // Of all those rows, in columns.
  int64_t block;  // The depth that shares a scale, in whole words.
  int64_t depth;  // In whole blocks.
};

struct CodedKernels {
  // Writes `count` rows from `first` on, both in whole words.
  void (*widen)(const CodedPanel& panel, int64_t first, int64_t count, float* rows);
  // One row of a product, for which `a` is what prepare_row() wrote. Of the tile, only C and its finish are used.
  void (*row)(const CodedPanel& panel, const float* a, const Tile& tile);
  // Needs room for `panel.depth` floats, and one more for each block.
  void (*prepare_row)(const CodedPanel& panel, const float* a, int64_t depth, float* prepared);
};

struct Kernels {
  static constexpr int max_tile_rows = 8;
  static constexpr int streams = 4;  // Memory gives a core more when it is read in several places at once.
  static constexpr int dot_rows = 3;
  static constexpr int dot_columns = 4;
  static constexpr int max_scan_lines = 1024;

  std::string_view name;
  int lanes;  // Of float32.

  // Types are those of the arguments, and are C++'s: no 4-bit type, bool or narrow float, except that `cast` converts
  // between the narrow floats and float32, and from float64 to them. Comparisons and select's condition are bytes.
  ElementKernel (*element)(ScalarOp op, DataType type);
  ElementKernel (*cast)(DataType from, DataType to);
  // Idioms of three arguments, or null: second(first(a, b), c), cast(round_even(a / b) + c) and (cast(a) - b) * c.
  ElementKernel (*pair)(ScalarOp first, ScalarOp second);
  ElementKernel (*quantize)(DataType to);
  ElementKernel (*dequantize)(DataType from);
  // Fixed point, in int64: (cast(a) * b + (a < 0 ? c : d)) >> e, and cast(min(max(a + b, c), d)).
  ElementKernel (*scale)(DataType from);
  ElementKernel (*saturate)(DataType to);
  ReduceKernel (*reduce)(ScalarOp op, DataType type);  // add, mul, min or max.
  ReduceKernel (*reduce_columns)(ScalarOp op);         // Of float32, with a result for each column.
  ScanKernel (*scan)(ScalarOp op, DataType type);
  CopyKernel (*copy)(size_t element_size);
  LocateKernel (*locate)(DataType index_type);
  PickKernel (*gather)(size_t element_size);
  PickKernel (*scatter)(size_t element_size);

  // A panel of B is `panel_vectors` wide, or fewer at its right edge.
  int panel_vectors;
  int (*tile_rows)(int vectors);
  TileKernel (*tile)(int rows, int vectors);
  TileKernel row_of_panels;  // One row by `streams` whole panels.
  TileKernel (*dots)(int rows, int columns);

  const NarrowKernels& (*narrow)();
  void (*pass)(const Passage&);
  CodedKernels (*coded)(int bits, int vectors);  // 4, 8, or 16 for float16.

  Winograd (*winograd)(WinogradShape shape);
  void (*total_panel)(const float* panel, int64_t rows, const PanelTotals& totals);

  WindowKernel depthwise;
  Depthwise3x3Kernel (*depthwise_3x3)(int stride, int rows);  // Each is 1 or 2.
  WindowKernel (*pool)(ScalarOp op);                          // add or max.
  PlanarKernel (*planar)(ScalarOp op, int channels);          // mul for convolution, or add or max with one channel.

  void (*interpolate)(const Interpolation&);
  void (*softmax)(const Rows&);
  // (input - mean) / sqrt(variance + epsilon) * scale + bias; `scale` and `bias` may be null.
  void (*normalize)(const Rows&, const float* scale, const float* bias, double epsilon);

  const MatrixUnit* matrix_unit = nullptr;
};

// The tables that this processor can run, the fastest first.
std::span<const Kernels* const> supported_kernels();

}  // namespace weft::cpu
