#include "runtime/entropy.h"

#include <random>

namespace weft::runtime {

const OperandDescriptor& entropy_descriptor() {
  static const OperandDescriptor descriptor{uint64, {2}};
  return descriptor;
}

EntropySource::EntropySource() {
  std::random_device device;
  start_ = std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace weft::runtime
