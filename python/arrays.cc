#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION  // The oldest that pyproject.toml allows.
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/data_type.h"
#include "base/error.h"
#include "text.h"

namespace weft::python {
namespace {

struct TypePair {
  DataType type;
  int number;  // NumPy's.
};

constexpr auto type_pairs = std::to_array<TypePair>({{float32, NPY_FLOAT32},
                                                     {int64, NPY_INT64},
                                                     {float16, NPY_FLOAT16},
                                                     {float64, NPY_FLOAT64},
                                                     {boolean, NPY_BOOL},
                                                     {int8, NPY_INT8},
                                                     {int16, NPY_INT16},
                                                     {int32, NPY_INT32},
                                                     {uint8, NPY_UINT8},
                                                     {uint16, NPY_UINT16},
                                                     {uint32, NPY_UINT32},
                                                     {uint64, NPY_UINT64}});

int type_number(DataType type) {
  if (const auto* pair = std::ranges::find(type_pairs, type, &TypePair::type); pair != type_pairs.end())
    return pair->number;
  const nb::object scalar = nb::module_::import_("ml_dtypes").attr(std::string(to_string(type)).c_str());
  return nb::cast<int>(nb::module_::import_("numpy").attr("dtype")(scalar).attr("num"));
}

// NumPy numbers long and long long apart even where they are the same.
bool is_type(int number, DataType type) {
  return number == type_number(type) ||
         (PyTypeNum_ISINTEGER(number) && PyArray_EquivTypenums(number, type_number(type)));
}

nb::object take(void* new_reference) {
  if (new_reference == nullptr) nb::raise_python_error();
  return nb::steal(static_cast<PyObject*>(new_reference));
}

PyArrayObject* as_ndarray(nb::handle value) { return reinterpret_cast<PyArrayObject*>(value.ptr()); }

std::vector<int64_t> shape_of(nb::handle array) {
  const npy_intp* sizes = PyArray_DIMS(as_ndarray(array));
  return {sizes, sizes + PyArray_NDIM(as_ndarray(array))};
}

std::string describe(nb::handle array) { return format("{}{}", text_of(array.attr("dtype")), shape_of(array)); }

Array view(nb::object owner, DataType type) {
  PyArrayObject* array = as_ndarray(owner);
  OperandDescriptor descriptor{type, shape_of(owner)};
  const std::span bytes(static_cast<std::byte*>(PyArray_DATA(array)), descriptor.byte_length());
  return {std::move(owner), std::move(descriptor), bytes};
}

std::optional<nb::dlpack::dtype> dlpack_type(DataType type) {
  using enum nb::dlpack::dtype_code;
  if (bit_width(type) == 4) return std::nullopt;
  auto code = is_float(type) ? Float : (is_signed_integer(type) ? Int : UInt);
  for (const auto& [special, its_code] :
       {std::pair{bfloat16, Bfloat}, {boolean, Bool}, {float8_e4m3fn, Float8_E4M3FN}, {float8_e5m2, Float8_E5M2}}) {
    if (type == special) code = its_code;
  }
  return nb::dlpack::dtype{static_cast<uint8_t>(code), static_cast<uint8_t>(8 * element_size(type)), 1};
}

// A NumPy array over another library's memory, or else None. numpy.from_dlpack would refuse the types of ml_dtypes.
template <class... Access>
nb::object from_dlpack(nb::handle value) {
  nb::ndarray<Access...> tensor;
  if (!nb::hasattr(value, "__dlpack__") || !nb::try_cast(value, tensor, false)) return nb::none();
  const int device = tensor.device_type();
  if (device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    fail(ErrorKind::invalid_argument, "is not in the CPU's memory; move it there, in PyTorch with .cpu()");
  }
  const std::optional<DataType> type = type_of(tensor.dtype());
  if (!type) return nb::none();
  const std::vector<npy_intp> sizes(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  std::vector<npy_intp> strides(tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim());
  for (npy_intp& stride : strides) stride *= static_cast<npy_intp>(element_size(*type));
  void* data = const_cast<void*>(tensor.data());
  nb::object array = take(PyArray_New(&PyArray_Type, static_cast<int>(sizes.size()), sizes.data(), type_number(*type),
                                      strides.data(), data, 0, NPY_ARRAY_WRITEABLE, nullptr));
  nb::capsule keeper(new auto(std::move(tensor)),
                     [](void* kept) noexcept { delete static_cast<nb::ndarray<Access...>*>(kept); });
  if (PyArray_SetBaseObject(as_ndarray(array), keeper.release().ptr()) < 0) nb::raise_python_error();
  return array;
}

// Runs `body`, whose errors say what a value is, and puts the value's name before them.
template <class Name, class Body>
auto about(const Name& name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.kind(), "{} {}", name(), error.what());
  }
}

nb::object as_dense(nb::handle value) {
  const bool is_numpy = PyArray_Check(value.ptr());
  if (is_numpy && PyArray_ISCARRAY_RO(as_ndarray(value))) return nb::borrow(value);
  try {
    nb::object array = is_numpy ? nb::borrow(value) : from_dlpack<nb::ro>(value);
    if (array.is_none()) array = take(PyArray_FROM_O(value.ptr()));
    return take(PyArray_FROM_OF(array.ptr(), NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError)) throw;
    fail(ErrorKind::invalid_argument, "is not an array: {}", text_of(error.value()));
  }
}

// How the value's own library would turn it into `type`.
std::string cast_for(nb::handle value, DataType type) {
  if (nb::hasattr(value, "astype")) return format(".astype(\"{}\")", type);
  if (nb::hasattr(value, "__torch_function__")) return format(".to(torch.{})", type);
  return format("numpy.asarray(value, \"{}\")", type);
}

// NumPy gives each 4-bit element a whole byte, so the array is longer than its `bytes`.
std::span<std::byte> byte_per_element(const Array& array) {
  return {array.bytes.data(), static_cast<size_t>(array.descriptor.element_count())};
}

Array packed(const Array& source) {
  const std::span<const std::byte> elements = byte_per_element(source);
  Array array = new_array(source.descriptor);
  std::ranges::fill(array.bytes, std::byte{0});
  for (size_t index = 0; index < elements.size(); ++index) {
    array.bytes[index / 2] |= (elements[index] & std::byte{15}) << (index % 2 * 4);
  }
  return array;
}

Array readable(nb::object dense, DataType type) {
  Array array = view(std::move(dense), type);
  if (bit_width(type) == 4) return packed(array);
  return array;
}

// An Allocator as NumPy's malloc, calloc, realloc and free.

void* allocate(void* allocator, size_t size) {
  try {
    return static_cast<Allocator*>(allocator)->allocate(size);
  } catch (const std::exception&) {
    return nullptr;  // NumPy raises MemoryError.
  }
}

void* allocate_zeros(void* allocator, size_t count, size_t size) {
  void* data = allocate(allocator, count * size);
  return data == nullptr ? nullptr : std::memset(data, 0, count * size);
}

void release(void* allocator, void* data, size_t /*size*/) {
  if (data != nullptr) static_cast<Allocator*>(allocator)->release(data);
}

void* reallocate(void* allocator, void* old, size_t size) {
  void* data = allocate(allocator, size);
  if (data == nullptr || old == nullptr) return data;
  std::memcpy(data, old, std::min(size, static_cast<Allocator*>(allocator)->capacity(old)));
  release(allocator, old, 0);
  return data;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
}

bool is_numpy_array(nb::handle value) { return PyArray_Check(value.ptr()) != 0; }

std::optional<DataType> type_of(nb::dlpack::dtype dtype) {
  for (const DataType type : all_data_types) {
    if (dlpack_type(type) == dtype) return type;
  }
  return std::nullopt;
}

nb::dlpack::dtype to_dlpack_type(DataType type) {
  if (const std::optional<nb::dlpack::dtype> dtype = dlpack_type(type)) return *dtype;
  fail(ErrorKind::unsupported, "an output of {} cannot stay on a GPU; give the inputs in the CPU's memory", type);
}

bool has_dtype(DataType type) {
  try {
    type_number(type);
    return true;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) throw;
    return false;
  }
}

nb::object to_dtype(DataType type) { return take(PyArray_DescrFromType(type_number(type))); }

DataType to_data_type(nb::handle dtype) {
  std::optional<DataType> type = nb::isinstance<nb::str>(dtype) ? parse_data_type(text_of(dtype)) : std::nullopt;
  PyArray_Descr* described = nullptr;
  if (!type && PyArray_DescrConverter2(dtype.ptr(), &described) == NPY_FAIL) PyErr_Clear();
  if (described != nullptr) type = parse_data_type(text_of(take(described).attr("name")));
  if (!type) fail(ErrorKind::invalid_argument, "{} is not one of weft's data types", quote(text_of(dtype)));
  return *type;
}

Array input_array(const Port& port, nb::handle value) {
  const auto name = [&] { return "input " + quote(port.name); };
  nb::object array = about(name, [&] { return as_dense(value); });
  const int number = PyArray_TYPE(as_ndarray(array));
  if (is_type(number, port.data_type)) return readable(std::move(array), port.data_type);
  if (!PyTypeNum_ISNUMBER(number) && !PyTypeNum_ISUSERDEF(number)) {
    const std::string found = PyArray_Check(value.ptr()) ? describe(array) : nb::inst_name(value).c_str();
    fail(ErrorKind::invalid_argument, "{} is {}, but the model expects {}", name(), found, port);
  }
  fail(ErrorKind::invalid_argument, "{} is {}, but the model expects {}; cast it with {}", name(), describe(array),
       port, cast_for(value, port.data_type));
}

Array constant_array(nb::handle value) {
  nb::object array = about([] { return "the value"; }, [&] { return as_dense(value); });
  const DataType type = to_data_type(array.attr("dtype"));
  return readable(std::move(array), type);
}

Array output_array(const Port& port, nb::handle value) {
  const auto refuse = [](const std::string& fault) { throw Error(ErrorKind::invalid_argument, fault); };
  const auto writable = [&] {
    nb::object owner = PyArray_Check(value.ptr()) ? nb::borrow(value) : from_dlpack<>(value);
    if (owner.is_none()) refuse(format("is {}, not a writable array", nb::inst_name(value).c_str()));
    PyArrayObject* array = as_ndarray(owner);
    if (!is_type(PyArray_TYPE(array), port.data_type) || !PyArray_ISNOTSWAPPED(array)) {
      refuse(format("is {}, but the model gives {}", describe(owner), port));
    }
    if (bit_width(port.data_type) == 4) refuse("has 4-bit elements, which cannot be written in place");
    if (!PyArray_ISWRITEABLE(array)) refuse("is read-only");
    if (!PyArray_ISCARRAY(array)) refuse("must be C-contiguous and aligned");
    return view(std::move(owner), port.data_type);
  };
  return about([&] { return "output " + quote(port.name); }, writable);
}

Array new_array(const OperandDescriptor& descriptor) {
  const std::vector<npy_intp> sizes(descriptor.shape.begin(), descriptor.shape.end());
  const int rank = static_cast<int>(sizes.size());
  return view(take(PyArray_SimpleNew(rank, sizes.data(), type_number(descriptor.data_type))), descriptor.data_type);
}

Array new_array(const OperandDescriptor& descriptor, nb::handle handler) {
  // NumPy keeps the handler in a context variable, so other threads are not affected.
  const nb::object usual = take(PyDataMem_SetHandler(handler.ptr()));
  const auto restore = [](PyObject* previous) { Py_XDECREF(PyDataMem_SetHandler(previous)); };
  const std::unique_ptr<PyObject, decltype(restore)> restorer(usual.ptr(), restore);
  return new_array(descriptor);
}

nb::object to_numpy_handler(std::unique_ptr<Allocator> allocator) {
  auto* handler =
      new PyDataMem_Handler{"weft", 1, {allocator.release(), allocate, allocate_zeros, reallocate, release}};
  return nb::capsule(handler, "mem_handler", [](void* pointer) noexcept {
    const std::unique_ptr<PyDataMem_Handler> owned(static_cast<PyDataMem_Handler*>(pointer));
    delete static_cast<Allocator*>(owned->allocator.ctx);
  });
}

void unpack(const Array& array) {
  if (bit_width(array.descriptor.data_type) != 4) return;
  const std::span<std::byte> elements = byte_per_element(array);
  for (size_t index = elements.size(); index-- > 0;) {
    elements[index] = (array.bytes[index / 2] >> (index % 2 * 4)) & std::byte{15};
  }
}

nb::tuple to_shape(const std::vector<Dimension>& dimensions) {
  nb::list sizes;
  for (const Dimension& dimension : dimensions) {
    if (dimension.size) {
      sizes.append(*dimension.size);
    } else if (dimension.name.empty()) {
      sizes.append(nb::none());
    } else {
      sizes.append(to_str(dimension.name));
    }
  }
  return nb::tuple(sizes);
}

}  // namespace weft::python
