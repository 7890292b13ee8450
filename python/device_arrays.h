// Tensors on a CUDA device, to and from other libraries through DLPack. Everything here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "weft/context.h"

namespace weft::python {

namespace nb = nanobind;

bool is_on_cuda(nb::handle value);

struct DeviceArray {
  nb::object owner;
  Tensor tensor;
};

// Once its library has finished writing it. Nothing is copied, so it must be dense and of the port's type.
DeviceArray device_array(const Context& context, const char* noun, const Port& port, nb::handle value);

// An object that has DLPack, and keeps the tensor.
nb::object to_device_array(const Context& context, const Tensor& tensor);

}  // namespace weft::python
