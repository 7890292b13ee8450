#include "output_pool.h"

#include <algorithm>
#include <list>
#include <memory>
#include <unordered_map>
#include <utility>

#include "base/budget.h"
#include "base/memory.h"

namespace weft::python {
namespace {

// malloc reuses smaller blocks well, and sooner than NumPy changes its allocator.
constexpr size_t smallest_block = size_t{16} << 10;

// A block may be half as large again as its array, which covers the margin of Memory::reserve.
bool is_close(size_t smaller, size_t larger) { return smaller <= larger && larger - smaller <= smaller / 2; }

}  // namespace

class OutputPool::Blocks final : public Allocator {
 public:
  void* allocate(size_t size) override {
    const std::shared_ptr<Budget> no_budget;  // Outputs are the caller's memory, not the model's.
    const WithinBudget unlimited(no_budget);
    auto block = std::ranges::find_if(idle_, [&](const Memory& idle) { return is_close(size, idle.size()); });
    // A block that is a little too small is the sign of a growing output, and so its successor gets a margin.
    if (block == idle_.end()) {
      block = std::ranges::find_if(idle_, [&](const Memory& idle) { return is_close(idle.size(), size); });
    }
    std::list<Memory> taken;
    if (block == idle_.end()) {
      taken.emplace_back();
    } else {
      idle_bytes_ -= block->size();
      taken.splice(taken.end(), idle_, block);
    }
    taken.front().reserve(size);
    void* data = taken.front().data();
    lent_.emplace(data, std::move(taken));
    return data;
  }

  size_t capacity(void* data) const override { return lent_.at(data).front().size(); }

  void release(void* data) noexcept override {
    auto entry = lent_.extract(data);
    if (entry.mapped().front().size() > limit_) return;
    idle_bytes_ += entry.mapped().front().size();
    idle_.splice(idle_.begin(), entry.mapped());
    set_limit(limit_);
  }

  size_t limit() const { return limit_; }

  void set_limit(size_t limit) {
    for (limit_ = limit; idle_bytes_ > limit_; idle_.pop_back()) idle_bytes_ -= idle_.back().size();
  }

 private:
  std::list<Memory> idle_;                             // The latest first.
  std::unordered_map<void*, std::list<Memory>> lent_;  // Lists of one, so that a release allocates nothing.
  size_t idle_bytes_ = 0;
  size_t limit_ = 0;
};

OutputPool::OutputPool() {
  auto blocks = std::make_unique<Blocks>();
  blocks_ = blocks.get();
  allocator_ = to_numpy_handler(std::move(blocks));
}

OutputPool::~OutputPool() { trim(); }

void OutputPool::trim() const { blocks_->set_limit(0); }

Array OutputPool::new_array(const OperandDescriptor& descriptor) const {
  if (descriptor.byte_length() < smallest_block) return python::new_array(descriptor);
  return python::new_array(descriptor, allocator_);
}

void OutputPool::finish_run(std::span<const Array> outputs) const {
  size_t bytes = 0;
  for (const Array& output : outputs) bytes += output.bytes.size();
  // The limit fades, so that runs of mixed sizes reuse their blocks but a long prompt's logits do not stay.
  blocks_->set_limit(std::max(2 * bytes, blocks_->limit() / 8 * 7));
}

}  // namespace weft::python
