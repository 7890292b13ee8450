#include "device_arrays.h"

#include <nanobind/ndarray.h>

#include "api/state.h"
#include "arrays.h"
#include "base/error.h"

namespace weft::python {
namespace {

int device_index_of(const Context& context) { return Access::state(context)->options.device_index; }

bool is_row_major(const nb::ndarray<nb::ro>& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= static_cast<int64_t>(array.shape(axis))) {
    if (array.shape(axis) > 1 && array.stride(axis) != stride) return array.size() == 0;
  }
  return true;
}

}  // namespace

bool is_on_cuda(nb::handle value) {
  if (is_numpy_array(value) || !nb::hasattr(value, "__dlpack_device__")) return false;
  try {
    return nb::cast<int>(value.attr("__dlpack_device__")()[0]) == nb::device::cuda::value;
  } catch (const nb::python_error&) {
    return false;  // It is on a device that DLPack does not know, and is refused as any other.
  }
}

DeviceArray device_array(const Context& context, const char* noun, const Port& port, nb::handle value) {
  const auto refuse = [&](const std::string& fault) {
    fail(ErrorKind::invalid_argument, "{} {} {}", noun, quote(port.name), fault);
  };
  if (context.backend() != "cuda")
    refuse("is not in the CPU's memory; move it there, in PyTorch with .cpu(), or use the backend \"cuda\"");
  constexpr int legacy_default_stream = 1;  // weft's own streams wait for it.
  const nb::object plain = nb::hasattr(value, "requires_grad") ? value.attr("detach")() : nb::borrow(value);
  const nb::object capsule = plain.attr("__dlpack__")(nb::arg("stream") = legacy_default_stream);
  const auto array = nb::cast<nb::ndarray<nb::ro>>(capsule, false);
  if (array.device_id() != device_index_of(context))
    refuse(format("is on CUDA device {}, but the model is on {}", array.device_id(), device_index_of(context)));
  const std::optional<DataType> type = type_of(array.dtype());
  if (type != port.data_type)
    refuse(format("has {} elements, but the model's is {}", type ? to_string(*type) : "another type of", port));
  if (!is_row_major(array)) refuse("must be C-contiguous, since it is on a GPU");
  const OperandDescriptor descriptor{port.data_type, {array.shape_ptr(), array.shape_ptr() + array.ndim()}};
  return {nb::capsule(new auto(array), [](void* kept) noexcept { delete static_cast<nb::ndarray<nb::ro>*>(kept); }),
          with_context([&] { return format("{} {}", noun, quote(port.name)); },
                       [&] { return context.wrap_device_tensor(descriptor, const_cast<void*>(array.data())); })};
}

nb::object to_device_array(const Context& context, const Tensor& tensor) {
  const auto& [type, shape] = tensor.descriptor();
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  const nb::capsule keeper(new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  return nb::cast(nb::ndarray<nb::array_api>(tensor.device_pointer(), sizes.size(), sizes.data(), keeper, nullptr,
                                             to_dlpack_type(type), nb::device::cuda::value, device_index_of(context)));
}

}  // namespace weft::python
