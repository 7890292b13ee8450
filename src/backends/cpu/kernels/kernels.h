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

// An argument of an element-wise kernel: element i is at data[i & mask], give or take a multiple of `uniform_length`.
// So a mask of 0 repeats one value, of which `data` must hold that many copies.
struct Stream {
  static constexpr int64_t uniform_length = 64;
  const void* data = nullptr;
  int64_t mask = -1;
};

// `result` may be an argument of the same type.
using ElementKernel = void (*)(const Stream* arguments, void* result, int64_t count);
// Combines the `columns` > 0 contiguous elements of each row into one element of `results`.
using FoldKernel = void (*)(const void* elements, int64_t row_stride, int64_t rows, int64_t columns, void* results);

// What happens to a sum before it is stored: clamp(sum * scale[column] + shift[column] + addend, low, high).
// Null parts are skipped.
struct Finish {
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* addend = nullptr;
  int64_t addend_stride = 0;  // From row to row.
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
  bool resumes;          // Whether C holds the sums so far.
  const Finish* finish;  // Null while the sums are partial.
  // Fetched into the cache meanwhile, `prefetch_step` bytes further for each row of B.
  const std::byte* prefetch;
  int64_t prefetch_step;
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
  const Finish* finish;
};
using WindowKernel = void (*)(const WindowRun&);

// A rectangle of elements. Strides count elements, and may be zero or negative.
template <class Pointer>
struct Plane {
  Pointer data;
  int64_t row_stride;
  int64_t column_stride;
};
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

struct Kernels {
  static constexpr int max_tile_rows = 8;
  static constexpr int dot_rows = 3;
  static constexpr int dot_columns = 4;
  static constexpr int max_scan_lines = 1024;

  std::string_view name;
  int lanes;  // Of float32.

  // Types are those of the arguments, and are C++'s: no 4-bit type, bool or narrow float, except that `cast` converts
  // between the narrow floats and float32, and from float64 to them. Comparisons and select's condition are bytes.
  ElementKernel (*element)(ScalarOp op, DataType type);
  ElementKernel (*cast)(DataType from, DataType to);
  FoldKernel (*fold)(ScalarOp op, DataType type);  // add, mul, min or max.
  ScanKernel (*scan)(ScalarOp op, DataType type);
  CopyKernel (*copy)(size_t element_size);
  LocateKernel (*locate)(DataType index_type);
  PickKernel (*gather)(size_t element_size);
  PickKernel (*scatter)(size_t element_size);

  // A panel of B is `panel_vectors` wide, or fewer at its right edge.
  int panel_vectors;
  int (*tile_rows)(int vectors);
  TileKernel (*tile)(int rows, int vectors);
  TileKernel (*dots)(int rows, int columns);

  WindowKernel depthwise;
  WindowKernel (*pool)(ScalarOp op);  // add or max.

  void (*interpolate)(const Interpolation&);
  void (*softmax)(const Rows&);
  // (input - mean) / sqrt(variance + epsilon) * scale + bias; `scale` and `bias` may be null.
  void (*normalize)(const Rows&, const float* scale, const float* bias, double epsilon);
};

// The tables that this processor can run, the fastest first.
std::span<const Kernels* const> supported_kernels();

}  // namespace weft::cpu
