// PNG and JPEG files as inputs.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fitted.h"
#include "weft/quantization.h"

namespace weft::cli {

// Each is empty, or has one number, or one for each channel.
struct Normalization {
  std::vector<float> means{};
  std::vector<float> deviations{};
};

bool is_picture(std::string_view file);

// Upright, with the port's channels in its layout, and stretched to its sizes where those are static.
Fitted fit_picture(std::span<const std::byte> file, const Port& port, const std::optional<Quantization>& quantization,
                   const Normalization& normalization);

}  // namespace weft::cli
