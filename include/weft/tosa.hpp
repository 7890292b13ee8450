// All of weft's API for TOSA 1.0. docs/tosa.md shows it at work.
#pragma once

#if __cplusplus < 202002L
#error "weft's C++ API needs C++20: compile with -std=c++20, or use the C API of <weft/weft.h>"
#else
#include "weft/tosa/attributes.h"
#include "weft/tosa/builder.h"
#include "weft/tosa/file.h"
#include "weft/tosa/load.h"
#include "weft/tosa/op.h"
#include "weft/tosa/target.h"
#include "weft/tosa/validate.h"
#endif
