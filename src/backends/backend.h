// What every backend offers: compile once for a trace, bind once for a set of sizes, run.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/constant.h"
#include "ir/graph.h"
#include "ir/tape.h"

namespace weft {

struct SupportLimits;

// A tensor's bytes in a device's memory.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual void write(std::span<const std::byte> bytes) = 0;
  virtual void read(std::span<std::byte> bytes) const = 0;
  // A copy that lives as long as the buffer, brought up to date.
  virtual std::span<const std::byte> on_host() = 0;

  // These two are queued, and are done once `finish` returns. `source` is of the same backend.
  virtual void copy(size_t to, const Buffer& source, size_t from, size_t bytes) = 0;
  virtual void clear(size_t offset, size_t bytes) = 0;
  virtual void finish() = 0;

  // Where it starts, if its device's memory has addresses.
  virtual std::byte* device_pointer() const = 0;
  // Says that another library may change it from now on.
  virtual void mark_shared() = 0;
};

// Is told what a run in place is about to change, so that a failure can be undone.
class Journal {
 public:
  virtual ~Journal() = default;

  // On the caller's thread.
  virtual void before_writing(size_t output, size_t offset, size_t bytes) = 0;
};

// Dense, row-major data for each of the graph's inputs and outputs, by position. Outputs overlap nothing, but for one
// that lies exactly on an input where Instance::works_in_place allows it.
struct Arguments {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  // Buffers of the same backend, each of which stands in for that pointer unless it is null. Either may be empty.
  std::span<Buffer* const> input_buffers{};
  std::span<Buffer* const> output_buffers{};
  Journal* journal = nullptr;
};

struct StepProfile {
  std::string kernel;
  std::string label;
  double seconds = 0;
  double operations = 0;     // Floating-point operations, where the step is a contraction.
  double least_seconds = 0;  // That its arithmetic or its reading of memory could take, if the backend knows.
  std::string within{};      // The label of the outermost loop or branch whose body it is in. Its figures are totals.
};

// One caller's working memory for a Program, which must outlive it.
class Instance {
 public:
  virtual ~Instance() = default;

  // Before it is bound: memory that it may resize and scribble on in any call, as may others between its calls.
  virtual void share_scratch(Memory& /*scratch*/) {}
  // `sizes` must stay as it is until the next call.
  virtual void bind(const ir::Sizes& sizes) = 0;
  virtual void run(const Arguments& arguments) = 0;
  // As last bound: whether the output may lie on the input, which has its type and shape. Then only the elements that
  // change are written.
  virtual bool works_in_place(size_t /*input*/, size_t /*output*/) const { return false; }
  // Takes back what the last run wrote in place to buffers, of which no journal is told.
  virtual void undo() {}
  // Runs once, timing each step.
  virtual std::vector<StepProfile> profile(const Arguments& arguments) = 0;

  // As last bound: the steps, a line each, and the memory for what lies between them. A vendor's runtime tells neither.
  virtual std::string describe() const { return {}; }
  virtual size_t arena_bytes() const { return 0; }
};

// The compiled form of one trace. Immutable, and so shared among threads.
class Program {
 public:
  virtual ~Program() = default;

  virtual std::unique_ptr<Instance> instantiate() const = 0;
  // What a vendor's runtime has handed back to the CPU.
  virtual std::vector<std::string> nodes_on_cpu() const { return {}; }
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string device() const { return "cpu"; }
  // Filled with zeros. Null if the backend works in the host's memory.
  virtual std::unique_ptr<Buffer> allocate(size_t /*bytes*/) { return nullptr; }
  // Memory that another library owns, on this backend's device. Null if its memory has no addresses.
  virtual std::unique_ptr<Buffer> borrow(void* /*device_pointer*/, size_t /*bytes*/) { return nullptr; }
  // If not, every size is static, and each set of sizes has a trace of its own.
  virtual bool takes_dynamic_shapes() const { return true; }
  // Whether it has a kernel for this operator. Readers ask about recurrent ones, which are otherwise unrolled.
  virtual bool runs_whole(const ir::Node& /*node*/) const { return false; }
  // Takes what this backend lacks out of what WebNN allows.
  virtual void restrict_limits(SupportLimits& /*limits*/) const {}

  // May rewrite the graph and add to its tape. The backend, the tape and `constants` outlive the result.
  virtual std::unique_ptr<Program> compile(std::unique_ptr<ir::Graph> graph, ConstantCache::Lease& constants) = 0;
};

}  // namespace weft
