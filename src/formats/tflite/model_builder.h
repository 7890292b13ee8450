// A .tflite model that is being written, and its encoding. A table is written from its slots' numbers, with no schema.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/constant.h"
#include "export/emit.h"

namespace weft::tflite {

using Sizes = std::vector<int64_t>;

// clang-format off
enum class Builtin {
  add = 0, average_pool_2d = 1, concatenation = 2, conv_2d = 3, depthwise_conv_2d = 4, floor = 8, logistic = 14,
  max_pool_2d = 17, mul = 18, relu = 19, reshape = 22, softmax = 25, tanh = 28, gather = 36, transpose = 39, mean = 40,
  sub = 41, div = 42, strided_slice = 45, exp = 47, cast = 53, maximum = 55, arg_max = 56, minimum = 57, less = 58,
  neg = 59, pad_v2 = 60, less_equal = 63, sin = 66, tile = 69, equal = 71, not_equal = 72, log = 73, sum = 74,
  sqrt = 75, pow = 78, arg_min = 79, reduce_prod = 81, reduce_max = 82, logical_or = 84, logical_and = 86,
  logical_not = 87, reduce_min = 89, floor_mod = 95, abs = 101, ceil = 104, reverse_v2 = 105, cos = 108, round = 116,
  select_v2 = 123, batch_matmul = 126, cumsum = 128, broadcast_to = 130, gelu = 150, unsorted_segment_prod = 153,
  unsorted_segment_max = 154, unsorted_segment_sum = 155, unsorted_segment_min = 157, bitwise_xor = 160,
  right_shift = 161,
};
// clang-format on

// An operator's options by slot, from 0. Truth values and enumerators are bytes.
using Options = std::vector<std::variant<int8_t, int32_t, float>>;

struct Tensor {
  int32_t id = 0;
  DataType type = float32;
  Sizes shape{};
  bool varies = false;  // Whether it depends on an input.
};

// TensorType
int8_t type_code(DataType type);

class ModelBuilder {
 public:
  // What is added from now on is named after this.
  void set_label(std::string_view label) { label_ = label; }

  Tensor input(const std::string& name, DataType type, const Sizes& shape);
  Tensor constant(const Constant& data, const Sizes& shape);
  Tensor apply(Builtin code, const std::vector<Tensor>& inputs, DataType type, const Sizes& shape,
               Options options = {});
  void output(const std::string& name, const Tensor& tensor);

  std::vector<std::byte> encode();

 private:
  struct Entry {
    Tensor tensor;
    std::string name;
    uint32_t buffer = 0;
  };
  struct Step {
    Builtin code;
    std::vector<int32_t> inputs;
    int32_t output;
    Options options;
  };
  using Binding = std::pair<std::string, int32_t>;

  Tensor add_tensor(std::string_view name, DataType type, const Sizes& shape);
  void protect_shared_memory();

  std::string label_;
  exporter::Names names_;
  std::vector<Entry> entries_;
  std::vector<Step> steps_;
  std::vector<Constant> buffers_;
  std::map<uint64_t, uint32_t> buffer_numbers_;  // By the constant's id.
  size_t buffer_bytes_ = 0;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
};

}  // namespace weft::tflite
