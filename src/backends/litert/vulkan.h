// Asks Vulkan for a GPU before LiteRT does. Without one LiteRT prints its complaints instead of returning them, or
// takes a driver that only emulates a GPU, such as Mesa's lavapipe.
#pragma once

namespace weft::litert {

// Throws unless Vulkan has a device that is not a CPU, or SwiftShader.
void check_vulkan_gpu();

}  // namespace weft::litert
