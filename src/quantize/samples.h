// Calibration data: checked against a model's inputs, and cut into what one run takes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/constant.h"
#include "weft/descriptor.h"

namespace weft::quantize {

using Arrays = std::map<std::string, Constant>;

struct Calibration {
  std::string name = "the calibration data";  // For errors.
  // An array has its samples along one more axis than its input has, or along the input's own first axis.
  std::vector<Arrays> batches{};
  bool prefers_whole_batches = false;  // If so, a batch that the model takes as it is counts as one sample.
};

// An array for each input.
using Sample = std::vector<Constant>;

// There is at least one. Throws for a wrong name, type or shape, and for an element that is not finite.
std::vector<Sample> samples_of(const Calibration& calibration, const std::vector<Port>& inputs);

}  // namespace weft::quantize
