// All of weft's C++ API.
#pragma once

#include "weft/context.h"
#include "weft/data_type.h"
#include "weft/descriptor.h"
#include "weft/error.h"
#include "weft/graph.h"
#include "weft/graph_builder.h"
#include "weft/limits.h"
#include "weft/linalg.h"
#include "weft/model.h"
#include "weft/safetensors.h"
#include "weft/stream.h"
#include "weft/tensor.h"
