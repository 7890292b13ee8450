// The engine's unit of work, in its three phases.
//
// A Step is compiled once for a trace, and speaks of Places. Binding it to sizes gives a Task, which has made every
// choice that depends on them. Running the Task in a Frame, which says where each storage is, allocates nothing.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/steps/nest.h"
#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/subnormals.h"
#include "base/workers.h"
#include "ir/tape.h"
#include "plan/place.h"

namespace weft::cpu {

using plan::Order;
using plan::Place;

// A Place's first element, at known sizes.
struct Origin {
  int storage = Place::positions;
  int64_t offset = 0;
  int64_t element_size = 0;
};

struct Frame {
  // Does the items from `begin` to `end`.
  using Work = FunctionRef<void(int64_t begin, int64_t end, std::byte* scratch)>;

  std::span<std::byte* const> storages;
  Workers* pool;       // Null inside a piece of shared work, and where one thread is faster.
  std::byte* scratch;  // `scratch_bytes` for each thread.
  size_t scratch_bytes;
  bool flushes_subnormals;
  // If not null, a step that updates its result in place calls this before each write, with a storage and bytes of it.
  const FunctionRef<void(int storage, const std::byte* first, size_t bytes)>* before_update = nullptr;

  int threads() const { return pool != nullptr ? pool->threads() : 1; }

  // Null for an absent tensor.
  template <class T = std::byte>
  T* address(const Origin& origin) const {
    if (origin.storage == Place::positions) return nullptr;
    return reinterpret_cast<T*>(storages[origin.storage] + origin.offset * origin.element_size);
  }

  // Shares `count` items among the threads, if they take long enough. `cycles` is a rough cost of one.
  void share(int64_t count, double cycles, const auto& work) const {
    const int64_t pieces = count > 1 && threads() > 1 ? pieces_for(count, cycles) : 1;
    pieces > 1 ? share_pieces(count, pieces, work) : work(0, count, scratch);
  }
  // The same for a contraction, whose subnormals would take some processors a hundred times as long.
  void share_sums(int64_t count, double cycles, const auto& work) const {
    share(count, cycles, [&work, flushes = flushes_subnormals](int64_t begin, int64_t end, std::byte* own_scratch) {
      const FlushingSubnormals flushing(flushes);
      work(begin, end, own_scratch);
    });
  }

  int64_t pieces_for(int64_t count, double cycles) const;
  void share_pieces(int64_t count, int64_t pieces, Work work) const;
};

// Gives out the parts of a thread's scratch.
struct ScratchParts {
  template <class T>
  size_t take(int64_t count) {
    return std::exchange(end, round_up(end + count * sizeof(T), Memory::alignment));
  }

  size_t end = 0;
};

struct Binder;

class Task {
 public:
  virtual ~Task() = default;

  virtual void run(const Frame& frame) = 0;
  // Becomes the task that its step would make at other sizes, all of which it must read again. After false, it is
  // thrown away and made anew.
  virtual bool resize(const Binder&, std::span<const Place>) { return false; }
  // For each thread. It is aligned to a cache line, and holds whatever the last task left.
  virtual size_t scratch_bytes() const { return 0; }
  // Floating-point operations, if the task is a contraction.
  virtual double operations() const { return 0; }
  virtual const GemmKernel* gemm_kernel() const { return nullptr; }
  // What it has chosen, for `weft inspect --plan`.
  virtual std::string describe() const { return {}; }
};

// Dynamic sizes, each with the value that it had when a task was made. The task stays valid for as long as all keep
// theirs.
using SizesRead = std::vector<std::pair<ir::Dim, int64_t>>;

// Gives the values of sizes, and notes the dynamic ones.
struct SizeReader {
  const ir::Sizes& sizes;
  SizesRead& read;

  int64_t operator()(ir::Dim dim) const {
    if (ir::Tape::slot(dim)) read.emplace_back(dim, sizes(dim));  // is_static() may factorise it, and allocate.
    return sizes(dim);
  }
};

struct Binder {
  const Kernels& kernels;
  const SizeReader* sizes = nullptr;  // May be null if every size is static.
  int threads = 1;

  int64_t size(ir::Dim dim) const { return sizes != nullptr ? (*sizes)(dim) : dim.example(); }
  Origin origin(const Place& place) const;
  // A loop for each of `axes`, over places whose sizes agree. Axes that a place lacks have no stride in it.
  Nest nest(std::span<const Place> places, std::span<const int> axes) const;
  // Without allocating: the loop of one axis, whose stride in `place` becomes that of the nest's `tensor`.
  void read_axis(const Place& place, int axis, int tensor, Loop& loop) const {
    loop.size = size(place.axes[axis].size);
    loop.strides[tensor] = size(place.axes[axis].stride);
  }
};

// The parts of its places that a step may be bound to, in place of the whole.
enum class Cut : uint8_t {
  none,
  batch,  // Micro-batches: some positions along the first axis.
  bands,  // Those, or depth-first tiles: some positions along the axis that is outermost in the result.
  rows,   // As `bands`, but never a part of the last axis.
};

// What a step does to its result.
enum class Effect : uint8_t {
  computes,
  copies,   // Its one operand, and does nothing where the two are the same elements in the same memory.
  updates,  // Some elements of what earlier steps wrote, and tells Frame::before_update.
};

struct Step {
  std::string_view kernel;
  std::vector<Place> places;  // The result, then all that is read. The step is skipped if the result is empty.
  std::function<std::unique_ptr<Task>(const Binder&, std::span<const Place> places)> bind;
  bool needs_alignment = true;  // Of its elements to their size.
  // Any place after so many is seldom read, and then copied from where it lies: it need not be aligned or in memory.
  size_t usual_places = SIZE_MAX;
  Cut cut = Cut::none;
  Effect effect = Effect::computes;
  bool flushes_subnormals = false;  // Inside contractions.
  std::string label{};

  std::span<const Place> usual() const { return std::span(places).first(std::min(usual_places, places.size())); }
};

// A step whose task is T(binder, places, options...).
template <class T, Cut cut = Cut::none, class... Options>
Step make_step(std::string_view kernel, std::vector<Place> places, const Options&... options) {
  Step step{kernel, std::move(places), {}};
  step.bind = [=](const Binder& binder, std::span<const Place> bound) -> std::unique_ptr<Task> {
    return std::make_unique<T>(binder, bound, options...);
  };
  step.cut = cut;
  return step;
}

}  // namespace weft::cpu
