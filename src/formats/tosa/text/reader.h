// MLIR's TOSA dialect, read into the structs that a FlatBuffer is read into.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/data_type.h"
#include "base/memory.h"
#include "weft/quantization.h"
#include "weft/tosa/file.h"

namespace weft::tosa::text {

struct Module {
  File file{};  // It points into the last three members.
  // Of the inputs and outputs, what a File cannot say: unsigned and 64-bit types, and scales.
  std::map<std::string, DataType> port_types{};
  std::map<std::string, Quantization> quantization{};

  std::deque<std::string> strings{};
  std::deque<std::vector<int32_t>> shapes{};
  std::unordered_map<const std::byte*, std::shared_ptr<const Memory>> constants{};  // By where each starts.
};

// Whether the text begins as MLIR of any dialect does.
bool is_mlir(std::string_view text);

// Reads the function `main`, or the only one, within the limits in force.
std::unique_ptr<const Module> read(std::string_view text, std::string_view origin);

}  // namespace weft::tosa::text
