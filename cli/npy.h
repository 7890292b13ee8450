// NumPy's file of one array: a signature, a header that is a Python dictionary, and the elements.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "base/constant.h"

namespace weft::cli {

// Both give a row-major copy in the machine's byte order.
Constant parse_npy(std::span<const std::byte> bytes);
Constant read_npy(const std::filesystem::path& path);

// All that comes before the elements. Throws if NumPy lacks the type.
std::string npy_header(const OperandDescriptor& descriptor);

}  // namespace weft::cli
