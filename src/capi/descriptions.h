// Types and shapes, between weft.h's form and the library's.
#pragma once

#include <vector>

#include "weft/descriptor.h"
#include "weft/weft.h"

namespace weft::capi {

DataType to_data_type(WeftDataType type);
Dimension to_dimension(const WeftDimension& dimension);
OperandDescriptor to_descriptor(const WeftTensor& tensor);
// The same, into one that keeps its memory.
void read_descriptor(const WeftTensor& tensor, OperandDescriptor& descriptor);
// Sets all but the name and the data.
void describe(const OperandDescriptor& descriptor, WeftTensor& tensor);

// A WeftPort together with what it points to.
class OwnedPort {
 public:
  explicit OwnedPort(Port port);
  OwnedPort(const OwnedPort&) = delete;
  OwnedPort& operator=(const OwnedPort&) = delete;

  const WeftPort* get() const { return &view_; }

 private:
  Port port_;
  std::vector<WeftDimension> shape_;
  WeftPort view_;
};

}  // namespace weft::capi
