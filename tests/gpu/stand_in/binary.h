// What the stand-in's compiler puts before a kernel's shared library.
#pragma once

#include <cstddef>

namespace weft::stand_in {

struct BinaryHeader {
  int architecture = 0;
  int is_virtual = 0;
  size_t length = 0;
};

}  // namespace weft::stand_in
