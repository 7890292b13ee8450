// A picture file as the input of a network trained on ImageNet.
#pragma once

#include <weft/weft.hpp>

#include <cstdint>
#include <filesystem>

// The middle of the picture as float32[1,3,side,side], with each colour normalised.
weft::Tensor load_photograph(const weft::Context& context, const std::filesystem::path& path, int64_t side);
