// All of weft's C++ API.
#pragma once

#if __cplusplus < 202002L
#error "weft's C++ API needs C++20: compile with -std=c++20, or use the C API of <weft/weft.h>"
#else
#include "weft/context.h"
#include "weft/data_type.h"
#include "weft/descriptor.h"
#include "weft/error.h"
#include "weft/graph.h"
#include "weft/graph_builder.h"
#include "weft/library.h"
#include "weft/limits.h"
#include "weft/linalg.h"
#include "weft/model.h"
#include "weft/onnx.h"
#include "weft/quantization.h"
#include "weft/safetensors.h"
#include "weft/stream.h"
#include "weft/tensor.h"
#include "weft/tflite.h"
#include "weft/thread_pool.h"
#endif
