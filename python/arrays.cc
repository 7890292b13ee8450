#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/data_type.h"
#include "base/error.h"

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

// Python's str(value). Given an attribute, nb::str would only assume that it is a string.
std::string text_of(nb::handle value) { return nb::str(value).c_str(); }

std::string describe(nb::handle array) { return format("{}{}", text_of(array.attr("dtype")), shape_of(array)); }

Array view(nb::object owner, DataType type) {
  PyArrayObject* array = as_ndarray(owner);
  OperandDescriptor descriptor{type, shape_of(owner)};
  const std::span bytes(static_cast<std::byte*>(PyArray_DATA(array)), descriptor.byte_length());
  return {std::move(owner), std::move(descriptor), bytes};
}

nb::object as_dense(const Port& port, nb::handle value) {
  if (PyArray_Check(value.ptr()) && PyArray_ISCARRAY_RO(as_ndarray(value))) return nb::borrow(value);
  try {
    const nb::object array = take(PyArray_FROM_O(value.ptr()));
    return take(PyArray_FROM_OF(array.ptr(), NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError)) throw;
    fail(ErrorKind::invalid_argument, "input {} is not an array: {}", quote(port.name), text_of(error.value()));
  }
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

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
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

Array input_array(const Port& port, nb::handle value) {
  nb::object array = as_dense(port, value);
  const int number = PyArray_TYPE(as_ndarray(array));
  if (is_type(number, port.data_type)) {
    const Array given = view(std::move(array), port.data_type);
    return bit_width(port.data_type) == 4 ? packed(given) : given;
  }
  const std::string name = quote(port.name);
  if (!PyTypeNum_ISNUMBER(number) && !PyTypeNum_ISUSERDEF(number)) {
    const std::string found = PyArray_Check(value.ptr()) ? describe(array) : nb::inst_name(value).c_str();
    fail(ErrorKind::invalid_argument, "input {} is {}, but the model expects {}", name, found, port);
  }
  const std::string cast = PyArray_Check(value.ptr()) ? format(".astype(\"{}\")", port.data_type)
                                                      : format("numpy.asarray(value, \"{}\")", port.data_type);
  fail(ErrorKind::invalid_argument, "input {} is {}, but the model expects {}; cast it with {}", name, describe(array),
       port, cast);
}

Array output_array(const Port& port, nb::handle value) {
  const auto refuse = [&](const std::string& fault) {
    fail(ErrorKind::invalid_argument, "output {} {}", quote(port.name), fault);
  };
  if (!PyArray_Check(value.ptr())) refuse(format("is {}, not a NumPy array", nb::inst_name(value).c_str()));
  PyArrayObject* array = as_ndarray(value);
  if (!is_type(PyArray_TYPE(array), port.data_type) || !PyArray_ISNOTSWAPPED(array)) {
    refuse(format("is {}, but the model gives {}", describe(value), port));
  }
  if (bit_width(port.data_type) == 4) refuse("has 4-bit elements, which cannot be written in place");
  if (!PyArray_ISWRITEABLE(array)) refuse("is read-only");
  if (!PyArray_ISCARRAY(array)) refuse("must be C-contiguous and aligned");
  return view(nb::borrow(value), port.data_type);
}

Array new_array(const OperandDescriptor& descriptor) {
  const std::vector<npy_intp> sizes(descriptor.shape.begin(), descriptor.shape.end());
  const int rank = static_cast<int>(sizes.size());
  return view(take(PyArray_SimpleNew(rank, sizes.data(), type_number(descriptor.data_type))), descriptor.data_type);
}

void unpack(const Array& array) {
  if (bit_width(array.descriptor.data_type) != 4) return;
  const std::span<std::byte> elements = byte_per_element(array);
  for (size_t index = elements.size(); index-- > 0;) {
    elements[index] = (array.bytes[index / 2] >> (index % 2 * 4)) & std::byte{15};
  }
}

}  // namespace weft::python
