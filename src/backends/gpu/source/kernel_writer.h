// Writes a step's formulas into a kernel, and gathers the arguments that they need. No name from a user ever reaches
// it.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "backends/gpu/schedule.h"
#include "backends/gpu/source/code.h"
#include "backends/gpu/source/kernel.h"

namespace weft::gpu {

// The name of each loop's index. One that is empty is 0.
using Indices = std::vector<std::string>;

Indices sum_of(std::span<const Indices> parts);

// The neighbours that are computed together. The first index is a multiple of `width`.
struct Run {
  int loop = 0;
  int width = 1;
};

// Along the innermost of `loops`.
inline Run run_along(const std::vector<int>& loops, int width) { return {loops.empty() ? 0 : loops.back(), width}; }

// Results that are computed and not yet stored. Loads that follow a store wait for it, so kernels gather several.
struct Pending {
  const Place* place;
  Indices at;
  Run run;
  Values elements;
  std::string condition;
  Values unrounded{};  // If the rounding may overflow.
};

class KernelWriter : public Code {
 public:
  explicit KernelWriter(const KernelSpec& spec);

  // As an expression of the type `index`.
  std::string number(ir::Dim dim);
  std::string count(const std::vector<int>& loops);
  // The number that `count` gives, if it is written into the source.
  std::optional<int64_t> known_count(const std::vector<int>& loops) const;
  // The kernel then serves only sizes for which the answer is the same.
  bool is_multiple(ir::Dim dim, int factor);

  // The group's number among those that have the same part of the reduced loops, and which part that is.
  std::string group() const { return format("GROUP / {}", schedule.splits); }
  std::string split() const { return format("(index)(GROUP % {})", schedule.splits); }

  Indices origin() const { return Indices(step.loops.size()); }
  // `at`, with `loops` at the given row-major position among them.
  Indices locate(Indices at, const std::vector<int>& loops, const std::string& position);

  // Every kernel does this once, in its outermost scope, before it touches anything but constants.
  void await_inputs();
  bool is_constant(const Formula& formula) const { return spec_.plan.is_constant(formula); }
  // Those of its operands that are constants, and have neither a guard nor a shift.
  void prefetch(const Formula& formula, const Indices& at);

  // Gives run.width names.
  Values evaluate(const Formula& formula, const Indices& at, Run run = {}, const std::vector<Values>& totals = {});
  // A value as an element of memory. A narrow float that was only widened is not converted back.
  std::string stored(DataType type, const std::string& value);

  struct Source {
    std::string pointer;
    std::string guard;
  };
  // Where a formula that has a sole read finds its element. The indices are the sum of some parts, which stay apart in
  // the address: the compiler then computes each only as often as it changes, and constants cost nothing.
  Source source_of(const Formula& formula, std::span<const Indices> parts);

  // The step's epilogue or, if it is split, its partials. The indices are valid even if `condition` does not hold.
  std::vector<Pending> results(const Indices& at, Run run, const std::vector<Values>& totals,
                               const std::string& condition);
  void store_results(const std::vector<Pending>& results);
  // An element of a place that the kernel writes, which can be assigned to.
  std::string element_of(const Place& place, const Indices& at, const std::string& shift = "0");

  KernelSource source() &&;

  const Step& step;
  const Schedule& schedule;
  const Traits& traits;

 private:
  std::string wide_number(ir::Dim dim);
  std::string pointer_to(const Place& place, bool is_written = false);
  std::string offset_in(const Place& place, const Indices& at);
  bool is_aligned(const Place& place, Run run, int multiple);
  bool is_vector(const Place& place, Run run);
  Values read_position(const Read& operand, const Indices& at, Run run);
  Values read(const Read& operand, const Indices& at, Run run, const std::vector<Values>& earlier);
  std::string loaded(DataType type, const std::string& element);
  std::string cast(DataType from, DataType to, const std::string& value);
  Values compute(const Formula& formula, const ir::Instruction& instruction, const std::vector<Values>& earlier);
  // All its instructions but `skipped`, a read.
  std::vector<Values> evaluate_all(const Formula& formula, const Indices& at, Run run,
                                   const std::vector<Values>& totals, const Read* skipped = nullptr);
  void report_overflow(const Pending& result);

  KernelSpec spec_;
  KernelSource source_;
  bool has_waited_ = false;
  std::unordered_map<std::string, std::pair<DataType, std::string>> elements_;  // That each narrow float came from.
};

// `combiner` applied to two values.
std::string combined(ir::Combiner combiner, DataType type, const std::string& a, const std::string& b);

// The kinds of kernel.

// Each result belongs to a few threads, which pass over its terms. It serves maps, reductions, rows, and the matmuls
// that tiles would not help, such as a gemv or a depthwise convolution.
void write_reduce(KernelWriter& writer);
// Each block of a matmul belongs to a group, which stages its terms in shared memory and sums them in registers.
void write_matmul(KernelWriter& writer);
// Each block of queries belongs to a group, which never has more than a tile of their scores.
void write_attention(KernelWriter& writer);
void write_scan(KernelWriter& writer);
void write_scatter(KernelWriter& writer);

}  // namespace weft::gpu
