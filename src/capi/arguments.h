// weft.h's types, shapes and arguments, to and from the library's. An argument is read as the kind that it says it is,
// and errors name it.
#pragma once

#include <string>
#include <vector>

#include "weft/descriptor.h"
#include "weft/limits.h"
#include "weft/named_option.h"
#include "weft/operand.h"
#include "weft/weft.h"

namespace weft::capi {

DataType to_data_type(WeftDataType type);
Dimension to_dimension(const WeftDimension& dimension);
std::vector<std::string> to_texts(const WeftArgument& argument);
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

std::string name_of(const WeftArgument& argument);
bool to_bool(const WeftArgument& argument);
int64_t to_int(const WeftArgument& argument);
std::string to_text(const WeftArgument& argument);
NamedOperand to_operand(const WeftArgument& argument);
NamedOption to_option(const WeftArgument& argument);
Limits to_limits(const WeftArgument* arguments, size_t count);

}  // namespace weft::capi
