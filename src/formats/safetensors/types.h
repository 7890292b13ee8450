// What safetensors calls each type.
#pragma once

#include <array>
#include <string_view>

#include "weft/data_type.h"

namespace weft::safetensors {

struct TypeName {
  std::string_view name;
  DataType type;
};

inline constexpr auto type_names = std::to_array<TypeName>({{"F32", float32},
                                                            {"F16", float16},
                                                            {"BF16", bfloat16},
                                                            {"F64", float64},
                                                            {"F8_E4M3", float8_e4m3fn},
                                                            {"F8_E5M2", float8_e5m2},
                                                            {"I8", int8},
                                                            {"I16", int16},
                                                            {"I32", int32},
                                                            {"I64", int64},
                                                            {"U8", uint8},
                                                            {"U16", uint16},
                                                            {"U32", uint32},
                                                            {"U64", uint64},
                                                            {"BOOL", boolean}});

}  // namespace weft::safetensors
