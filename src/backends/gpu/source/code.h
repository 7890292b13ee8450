// The lines of one kernel's body.
//
// The source is the same for CUDA and OpenCL. A device's prelude defines the few words in which they differ:
// - i8 to u64: integer types
// - KERNEL(threads, groups_per_unit), FUNCTION: what precedes a kernel and a function
// - BUFFER(qualifier, name), INPUT_BUFFER(qualifier, name), START(name): an argument in the device's memory, one that
//   earlier kernels write, and its address
// - GLOBAL, LOCAL, SHARED: what precedes a pointer to that memory or a group's, and an array in the latter
// - SHARED_BLOCK(name, bytes): the one large array there, of uint4
// - THREAD, GROUP, BARRIER: a thread's number in its group, that group's number, and a wait for all of it
// - AWAIT_INPUTS: a wait for the kernel before. Until then, a kernel may touch only constants
// - PREFETCH(pointer), UNROLL_SOME: hints
// - quick_exp2: to a few units in the last place, and 0 for a subnormal result
// - BITS, FROM_BITS, DOUBLE_FROM_BITS, from_f16, to_f16: conversions
//
// And where its traits say so:
// - SHUFFLE(value, distance): that of the thread whose number differs by those bits
// - COPY_4, COPY_8, COPY_16(to, from, is_there), COMMIT_COPIES, AWAIT_COPIES(pending): as PTX's cp.async
// - load_matrices, load_transposed_matrices, mma_float16, mma_bfloat16: as its ldmatrix.x4 and mma.m16n8k16
#pragma once

#include <string>
#include <vector>

#include "base/data_type.h"
#include "base/format.h"

namespace weft::gpu {

// The names of a value at neighbouring indices of one loop, or a single name if it is the same at all of them.
using Values = std::vector<std::string>;

enum class Space : uint8_t { global, shared };

class Code {
 public:
  // Indents by the braces that lines end and start with.
  template <class... Args>
  void line(Pattern<Args...> pattern, const Args&... arguments) {
    add_line(format(pattern, arguments...));
  }
  // Each declares something new, and gives its name.
  std::string let(std::string_view type, const std::string& value);
  std::string variable(std::string_view type, const std::string& value);
  std::string array(std::string_view type, const std::string& extents);
  std::string shared_array(std::string_view type, int length);

  // A loop over an int.
  void open_unrolled(std::string_view index, int end, int step = 1);
  void close(int blocks = 1);

  // Neighbouring elements in their stored type, in as few accesses as their number allows. `pointer` is to that type,
  // and aligned for all of them or for a vector. Where `guard` is false, memory is not touched and they are 0.
  Values load(Space space, const std::string& pointer, DataType type, int width, const std::string& guard = {});
  void store(Space space, const std::string& pointer, DataType type, const Values& elements,
             const std::string& guard = {});

  std::string text() const { return declarations_ + body_; }

 private:
  void add_line(const std::string& text);
  std::string new_name() { return format("v{}", names_++); }

  std::string declarations_;  // OpenCL wants shared arrays in the outermost scope.
  std::string body_;
  int depth_ = 1;
  int names_ = 0;
};

// Stored elements as u32s, of which they must fill a whole number.
Values as_words(DataType type, const Values& elements);

}  // namespace weft::gpu
