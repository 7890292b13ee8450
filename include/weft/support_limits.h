// What a GraphBuilder accepts: WebNN's opSupportLimits.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/data_type.h"
#include "weft/enums.h"

namespace weft {

struct OperandLimits {
  std::string name{};
  std::vector<DataType> data_types{};
  int min_rank = 0;
  int max_rank = 0;
};

struct OperatorLimits {
  std::string name{};
  std::vector<OperandLimits> operands{};  // Optional ones too.
  OperandLimits output{};
};

struct SupportLimits {
  InputLayout preferred_input_layout = InputLayout::nchw;
  uint64_t max_tensor_byte_length = 0;
  OperandLimits input{};
  OperandLimits constant{};
  OperandLimits output{};
  std::vector<OperatorLimits> operators{};  // Sorted by name.
};

}  // namespace weft
