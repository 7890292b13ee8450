// Loading a .tflite file as Model::load does, by another of its signatures.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "weft/export.h"
#include "weft/limits.h"
#include "weft/model.h"

namespace weft::tflite {

struct LoadOptions {
  std::string signature{};  // By default "serving_default", or else the first.
  Limits limits{};
};

WEFT_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});
WEFT_API Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

}  // namespace weft::tflite
