// All of weft's API for TOSA 1.0. docs/tosa.md shows it at work.
#pragma once

#include "weft/tosa/attributes.h"
#include "weft/tosa/builder.h"
#include "weft/tosa/file.h"
#include "weft/tosa/load.h"
#include "weft/tosa/op.h"
#include "weft/tosa/target.h"
#include "weft/tosa/validate.h"
