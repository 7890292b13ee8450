// Writes the lines of one kernel, and gathers the arguments that they need. No name from a user ever reaches it.
//
// The source is the same for CUDA and OpenCL. A device's prelude defines the few words in which they differ:
// - i8 to u64: integer types
// - KERNEL(threads), FUNCTION: what precedes a kernel and a function
// - BUFFER(qualifier, name), START(name): an argument in the device's memory, and its address
// - GLOBAL, LOCAL, SHARED: what precedes a pointer to that memory or a group's, and an array in the latter
// - THREAD, GROUP, BARRIER: a thread's number in its group, that group's number, and a wait for all of it
// - BITS, FROM_BITS, DOUBLE_FROM_BITS, from_f16, to_f16: conversions
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/schedule.h"
#include "backends/gpu/source/kernel.h"
#include "base/format.h"

namespace weft::gpu {

// The name of each loop's index. One that is empty is 0.
using Indices = std::vector<std::string>;
// The names of a value at neighbouring indices of one loop, or a single name if it is the same at all of them.
using Values = std::vector<std::string>;

// The neighbours that are computed together. The first index is a multiple of `width`.
struct Run {
  int loop = 0;
  int width = 1;
};

class KernelWriter {
 public:
  KernelWriter(const Step& step, const Schedule& schedule, const Extents& extents)
      : step(step), schedule(schedule), extents_(extents) {}

  // Indents by the braces that lines end and start with.
  template <class... Args>
  void line(Pattern<Args...> pattern, const Args&... arguments) {
    add_line(format(pattern, arguments...));
  }
  // Each declares something new, and gives its name.
  std::string let(std::string_view type, const std::string& value);
  std::string variable(std::string_view type, const std::string& value);

  // As an expression of the type `index`.
  std::string number(ir::Dim dim);
  std::string count(const std::vector<int>& loops);
  // The number that `count` gives, if it is written into the source.
  std::optional<int64_t> known_count(const std::vector<int>& loops) const;

  Indices origin() const { return Indices(step.loops.size()); }
  // `at`, with `loops` at the given row-major position among them.
  Indices locate(Indices at, const std::vector<int>& loops, const std::string& position);
  // A run along the innermost of `loops`.
  static Run run_along(const std::vector<int>& loops, int width) { return {loops.empty() ? 0 : loops.back(), width}; }

  // Gives run.width names.
  Values evaluate(const Formula& formula, const Indices& at, Run run = {}, const std::vector<Values>& totals = {});
  // Evaluates the step's epilogue, and stores it if `condition` holds. The indices are valid even if it does not.
  void write_epilogue(const Indices& at, Run run, const std::vector<Values>& totals, const std::string& condition);
  // The result's element, which can be assigned to.
  std::string result_at(const Indices& at, const std::string& shift);

  KernelSource source() &&;

  const Step& step;
  const Schedule& schedule;

 private:
  void add_line(const std::string& text);
  std::string wide_number(ir::Dim dim);
  std::string pointer_to(const Place& place);
  std::string offset_in(const Place& place, const Indices& at);
  bool is_multiple(ir::Dim dim, int factor);
  bool is_vec4_aligned(const Place& place, Run run);
  Values read(const Read& operand, const Indices& at, Run run, const std::vector<Values>& earlier);
  Values compute(const Formula& formula, const ir::Instruction& instruction, const std::vector<Values>& earlier);

  const Extents& extents_;
  KernelSource source_;
  std::string body_;
  int depth_ = 1;
  int names_ = 0;
};

// `combiner` applied to two values.
std::string combined(ir::Combiner combiner, DataType type, const std::string& a, const std::string& b);

// The four kinds of kernel.

// Each result belongs to a few threads, which pass over its terms. It serves maps, reductions, rows, and the matmuls
// that tiles would not help, such as depthwise convolutions.
void write_reduce(KernelWriter& writer);
// Each block of a matmul belongs to a group, which stages its terms in shared memory and sums them in registers.
void write_tiles(KernelWriter& writer);
void write_scan(KernelWriter& writer);
void write_scatter(KernelWriter& writer);

// Which result a thread works on, and which it is of the `schedule.lanes` threads that share that result.
struct ThreadIndex {
  Indices at;              // Of its result, or of the last one if it has none.
  std::string has_result;  // A condition.
  std::string lane;        // Among those threads.
  int lane_distance = 1;   // Between their numbers.
};

ThreadIndex index_thread(KernelWriter& writer, int results_each);

}  // namespace weft::gpu
