#include "runtime/state_tensor.h"

#include <algorithm>

namespace weft::runtime {

void StateTensor::resize(const OperandDescriptor& descriptor) {
  if (const size_t bytes = descriptor.byte_length(); capacity_ < bytes) {
    capacity_.reset();
    buffer_.reset();
    buffer_ = backend_->allocate(bytes);
    if (!buffer_) memory_.reserve(bytes);
    capacity_ = bytes;
  }
  descriptor_ = descriptor;
}

void StateTensor::write(const std::byte* from) {
  if (buffer_) return buffer_->write({from, descriptor_.byte_length()});
  std::copy_n(from, descriptor_.byte_length(), data());
}

void StateTensor::read(std::byte* to) const {
  if (buffer_) return buffer_->read({to, descriptor_.byte_length()});
  std::copy_n(data(), descriptor_.byte_length(), to);
}

void StateTensor::copy(size_t to, const StateTensor& source, size_t from, size_t bytes) {
  if (buffer_) return buffer_->copy(to, *source.buffer_, from, bytes);
  if (bytes > 0) std::copy_n(source.data() + from, bytes, data() + to);
}

void StateTensor::clear(size_t offset, size_t bytes) {
  if (buffer_) return buffer_->clear(offset, bytes);
  if (bytes > 0) std::fill_n(data() + offset, bytes, std::byte{0});
}

void StateTensor::finish() {
  if (buffer_) buffer_->finish();
}

}  // namespace weft::runtime
