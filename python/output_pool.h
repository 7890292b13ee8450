// The memory of a model's fresh outputs. A caller that passes a cache by hand drops a set of large arrays after each
// run. malloc would return those to the system, and the next run would spend longer faulting pages in than computing.
// Everything here needs the GIL, which is also the pool's lock.
#pragma once

#include <span>

#include "arrays.h"

namespace weft::python {

class OutputPool {
 public:
  OutputPool();
  OutputPool(const OutputPool&) = delete;
  OutputPool& operator=(const OutputPool&) = delete;
  // Frees the idle blocks. Arrays may outlive it, and then free their own.
  ~OutputPool();

  // As `python::new_array`. It is an ordinary array that owns its data, and the pool is only its allocator.
  Array new_array(const OperandDescriptor& descriptor) const;
  // Tells it what one run gave. It keeps at most twice the bytes of the largest recent run.
  void finish_run(std::span<const Array> outputs) const;
  // Frees the idle blocks.
  void trim() const;

 private:
  class Blocks;

  Blocks* blocks_ = nullptr;
  nb::object allocator_;  // Owns `blocks_`. Each array holds a reference to it.
};

}  // namespace weft::python
