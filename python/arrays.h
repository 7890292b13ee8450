// NumPy arrays, and whatever has DLPack, as weft's tensors. Everything here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "weft/descriptor.h"

namespace weft::python {

namespace nb = nanobind;

// Dense, row-major and aligned, in the machine's byte order. `bytes` has 4-bit elements packed.
struct Array {
  nb::object owner;
  OperandDescriptor descriptor;
  std::span<std::byte> bytes;
};

// Where arrays' data can come from, in place of malloc.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual void* allocate(size_t size) = 0;
  virtual size_t capacity(void* data) const = 0;
  virtual void release(void* data) noexcept = 0;
};

// Must precede the other calls.
void import_numpy();

bool is_numpy_array(nb::handle value);

std::optional<DataType> type_of(nb::dlpack::dtype dtype);
// Throws for the 4-bit types.
nb::dlpack::dtype to_dlpack_type(DataType type);

// The types that NumPy lacks come from the package ml_dtypes, which is imported only when a model has one.
bool has_dtype(DataType type);
nb::object to_dtype(DataType type);
// From weft's name for it, or anything that numpy.dtype takes.
DataType to_data_type(nb::handle dtype);

// These take DLPack and anything that numpy.asarray does, and copy it only if it is not laid out as an Array. They
// never cast.
Array input_array(const Port& port, nb::handle value);
Array constant_array(nb::handle value);
// Refuses a value that cannot be written in place.
Array output_array(const Port& port, nb::handle value);
// Not initialised. Once `bytes` are written, it needs `unpack`.
Array new_array(const OperandDescriptor& descriptor);
// The same, with its data from a handler, which it keeps alive.
Array new_array(const OperandDescriptor& descriptor, nb::handle handler);
// What NumPy calls a memory handler (NEP 49).
nb::object to_numpy_handler(std::unique_ptr<Allocator> allocator);
// Gives each 4-bit element a byte of its own, as NumPy has them. Other types are left alone.
void unpack(const Array& array);

// A tuple of sizes, names and Nones.
nb::tuple to_shape(const std::vector<Dimension>& dimensions);

}  // namespace weft::python
