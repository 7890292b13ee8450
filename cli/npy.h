// NumPy's file of one array: a signature, a header that is a Python dictionary, and the elements.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/constant.h"

namespace weft::cli {

// A row-major copy in the machine's byte order.
Constant parse_npy(std::span<const std::byte> bytes);

// The array as `type`, if NumPy lacks that and the array is one of the ways in which it is saved. Otherwise the array.
Constant restore_type(const Constant& array, DataType type);

// A file is these two. In it a 4-bit element has a byte of its own, for which `spare` is used.
std::string npy_header(const OperandDescriptor& descriptor);
std::span<const std::byte> npy_elements(const OperandDescriptor& descriptor, std::span<const std::byte> bytes,
                                        Memory& spare);

}  // namespace weft::cli
