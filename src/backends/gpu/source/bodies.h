// The four kinds of kernel.
#pragma once

#include "backends/gpu/source/kernel_writer.h"

namespace weft::gpu {

// Each result belongs to a few threads, which pass over its terms. It serves maps, reductions, rows, and the products
// that tiles would not help, such as depthwise convolutions.
void write_fold(KernelWriter& writer);
// Each block of a product belongs to a group, which stages its terms in shared memory and sums them in registers.
void write_tiles(KernelWriter& writer);
void write_scan(KernelWriter& writer);
void write_scatter(KernelWriter& writer);

// Where a thread stands when `schedule.lanes` threads share each result.
struct Seat {
  Indices at;              // Of its result, or of the last one if it has none.
  std::string has_result;  // A condition.
  std::string lane;        // Among those threads.
  int lane_distance = 1;   // Between their numbers.
};

Seat take_seat(KernelWriter& writer, int results_each);

}  // namespace weft::gpu
