// A picture or a sound as one of a model's inputs.
#pragma once

#include <string>

#include "base/constant.h"

namespace weft::cli {

struct Fitted {
  Constant array;
  std::string account;  // What it was, and what was done to it.
};

}  // namespace weft::cli
