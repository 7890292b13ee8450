#include "runtime/state_buffer.h"

#include <functional>
#include <numeric>

namespace weft::runtime {
namespace {

// A tensor as [outer, size, inner bytes] around one axis.
struct Around {
  Around(const OperandDescriptor& descriptor, int axis) {
    const auto at = descriptor.shape.begin() + axis;
    outer = std::accumulate(descriptor.shape.begin(), at, int64_t{1}, std::multiplies());
    size = *at;
    inner = std::accumulate(at + 1, descriptor.shape.end(), static_cast<int64_t>(element_size(descriptor.data_type)),
                            std::multiplies());
  }

  int64_t offset(int64_t slab, int64_t position) const { return (slab * size + position) * inner; }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace

StateBuffer::StateBuffer(Backend& backend, const OperandDescriptor& descriptor, int axis)
    : tensor_(backend), axis_(axis) {
  tensor_.resize(descriptor);
  length_ = capacity();
}

bool StateBuffer::is_in_use(size_t offset, size_t bytes) const {
  if (axis_ < 0) return true;
  const Around around(tensor_.descriptor(), axis_);
  const int64_t start = static_cast<int64_t>(offset) % around.offset(1, 0);
  return start < around.offset(0, length_) || start + static_cast<int64_t>(bytes) > around.offset(1, 0);
}

StateBuffer StateBuffer::with_capacity(int64_t capacity) const {
  OperandDescriptor descriptor = tensor_.descriptor();
  if (axis_ >= 0) descriptor.shape[axis_] = capacity;
  StateBuffer other(tensor_.backend(), descriptor, axis_);
  other.length_ = length_;
  if (axis_ < 0) {
    other.tensor_.copy(0, tensor_, 0, descriptor.byte_length());
  } else {
    const Around from(tensor_.descriptor(), axis_);
    const Around to(descriptor, axis_);
    for (int64_t slab = 0; slab < from.outer && length_ > 0; ++slab)
      other.tensor_.copy(to.offset(slab, 0), tensor_, from.offset(slab, 0), length_ * from.inner);
  }
  other.tensor_.finish();
  return other;
}

void StateBuffer::erase(int64_t begin, int64_t end) {
  length_ = begin;
  if (begin >= end) return;
  const Around around(tensor_.descriptor(), axis_);
  for (int64_t slab = 0; slab < around.outer; ++slab)
    tensor_.clear(around.offset(slab, begin), (end - begin) * around.inner);
  tensor_.finish();
}

void StateBuffer::exchange(StateTensor& next) {
  std::swap(tensor_, next);
  length_ = capacity();
}

size_t StateBuffer::scratch_bytes(int axis) const { return Around(tensor_.descriptor(), axis).offset(1, 0); }

// Most beams keep their place, and cost nothing. Only a source that itself moves goes through the scratch.
void StateBuffer::permute(int axis, std::span<const int64_t> indices, StateTensor& scratch) {
  const Around around(tensor_.descriptor(), axis);
  const auto moves = [&](int64_t entry) { return indices[entry] != entry; };
  for (int64_t slab = 0; slab < around.outer; ++slab) {
    for (const int64_t source : indices) {
      if (moves(source)) scratch.copy(around.offset(0, source), tensor_, around.offset(slab, source), around.inner);
    }
    for (int64_t entry = 0; entry < around.size; ++entry) {
      if (!moves(entry)) continue;
      const int64_t source = indices[entry];
      tensor_.copy(around.offset(slab, entry), moves(source) ? scratch : tensor_,
                   around.offset(moves(source) ? 0 : slab, source), around.inner);
    }
  }
  tensor_.finish();
}

StateBuffer StateBuffer::gathered(int axis, std::span<const int64_t> indices) const {
  OperandDescriptor descriptor = tensor_.descriptor();
  descriptor.shape[axis] = std::ssize(indices);
  StateBuffer other(tensor_.backend(), descriptor, axis_);
  if (axis != axis_) other.length_ = length_;
  const Around from(tensor_.descriptor(), axis);
  const Around to(descriptor, axis);
  for (int64_t slab = 0; slab < from.outer; ++slab) {
    for (int64_t entry = 0; entry < to.size; ++entry)
      other.tensor_.copy(to.offset(slab, entry), tensor_, from.offset(slab, indices[entry]), from.inner);
  }
  other.tensor_.finish();
  return other;
}

}  // namespace weft::runtime
