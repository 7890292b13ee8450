// The choices that operators offer, under WebNN's names.
#pragma once

namespace weft {

// n: batch, c: channel, h and w: height and width, o and i: output and input channel.
enum class InputLayout { nchw, nhwc };
enum class Conv2dFilterLayout { oihw, hwio, ohwi, ihwo };
enum class ConvTranspose2dFilterLayout { iohw, hwoi, ohwi };

enum class RoundingType { floor, ceil };
enum class InterpolationMode { nearest_neighbor, linear };
// reflection mirrors about the border element; symmetric, an extension, repeats it.
enum class PaddingMode { constant, edge, reflection, symmetric };

enum class RecurrentDirection { forward, backward, both };
enum class RecurrentActivation { relu, sigmoid, tanh };
// The order of the gates. z: update, r: reset, n: new.
enum class GruWeightLayout { zrn, rzn };
// i: input, o: output, f: forget, g: cell.
enum class LstmWeightLayout { iofg, ifgo };

}  // namespace weft
