// What each ONNX operator means. An importer is a function from a Call to values, mostly a few lines over src/ops:
//
//   Results transpose(Call& call) { return ir::apply(ops::Transpose{...}, {call.input(0)}); }
//
// To add an operator, write its importer and list it at the end of its family's file.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "formats/onnx/call.h"

namespace weft::onnx {

// In the order of the node's outputs. Those that are not supported are left off the end.
struct Results {
  Results(Value only) : values{only} {}
  Results(std::vector<Value> all) : values(std::move(all)) {}
  Results(std::initializer_list<Value> all) : values(all) {}

  std::vector<Value> values;
};

using Importer = std::function<Results(Call&)>;

// Null if the operator is not supported.
const Importer* find_importer(std::string_view type);

// Whether the operator needs Tracer::entropy.
bool draws_random_numbers(std::string_view type);

// The operators of one file in importers/.
using Family = std::vector<std::pair<std::string_view, Importer>>;

Family activation_importers();
Family attention_importers();
Family branch_importers();
Family contrib_attention_importers();
Family contrib_fused_importers();
Family contrib_quantized_importers();
Family elementwise_importers();
Family generator_importers();
Family indexing_importers();
Family legacy_importers();
Family loop_importers();
Family matrix_importers();
Family ml_importers();
Family normalization_importers();
Family packing_importers();
Family quantized_importers();
Family random_importers();
Family recurrent_importers();
Family reduction_importers();
Family resize_importers();
Family sampling_importers();
Family scan_importers();
Family sequence_importers();
Family shaping_importers();
Family signal_importers();
Family slicing_importers();
Family streaming_importers();
Family trigonometry_importers();
Family window_importers();

inline constexpr int oldest_opset = 7;
inline constexpr int newest_opset = 29;

// An older opset will do for an operator that did not change before the oldest.
bool is_known_version(std::string_view type, int64_t opset);

}  // namespace weft::onnx
