// rustnn's descriptors of operands and tensors.
#include <utility>

#include "base/error.h"
#include "capi/rustnn/boundary.h"
#include "capi/rustnn/handles.h"

using namespace weft;
using namespace weft::rustnn;

namespace {

RustnnOperandDescriptor describe(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len) {
  const DataType type = to_data_type(data_type);
  const std::span sizes = array(shape, shape_len, "shape");
  return {type, {sizes.begin(), sizes.end()}};
}

}  // namespace

OperandDescriptor RustnnOperandDescriptor::checked() const {
  for (const uint64_t size : shape) {
    if (!std::in_range<int64_t>(size)) fail(ErrorKind::invalid_argument, "{}{} is too large", data_type, shape);
  }
  return {data_type, {shape.begin(), shape.end()}};
}

RustnnStatus rustnn_operand_descriptor_create(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len,
                                              RustnnOperandDescriptor** output) {
  return guarded([&] {
    auto& result = cleared(output);
    result = new RustnnOperandDescriptor(describe(data_type, shape, shape_len));
  });
}

RustnnStatus rustnn_tensor_descriptor_create(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len,
                                             bool readable, bool writable, RustnnTensorDescriptor** output) {
  return guarded([&] {
    auto& result = cleared(output);
    result = new RustnnTensorDescriptor{describe(data_type, shape, shape_len), {readable, writable}};
  });
}

void rustnn_operand_descriptor_destroy(RustnnOperandDescriptor* descriptor) { delete descriptor; }
void rustnn_tensor_descriptor_destroy(RustnnTensorDescriptor* descriptor) { delete descriptor; }
