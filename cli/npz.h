// NumPy's file of several arrays: a zip archive that holds NAME.npy for each.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "base/constant.h"
#include "weft/tensor.h"

namespace weft::cli {

std::map<std::string, Constant> read_npz(const std::filesystem::path& path);

// Uncompressed, and whole or not at all.
void write_npz(const std::filesystem::path& path, std::span<const NamedTensor> tensors);

}  // namespace weft::cli
