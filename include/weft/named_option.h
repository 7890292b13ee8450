// Options given by name, for programs that choose operators as they run.
#pragma once

#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "weft/data_type.h"
#include "weft/descriptor.h"
#include "weft/number.h"

namespace weft {

// A truth value, a number, a word such as "nhwc" or "float32", a size that may be free, or a list of these.
struct OptionValue {
  template <class T>
    requires std::is_arithmetic_v<T> && (!std::is_same_v<T, bool>)
  OptionValue(T number) : value(Number(number)) {}
  OptionValue(Number number) : value(number) {}
  OptionValue(bool truth) : value(truth) {}
  OptionValue(std::string word) : value(std::move(word)) {}
  OptionValue(const char* word) : value(std::string(word)) {}
  OptionValue(DataType type) : value(std::string(to_string(type))) {}
  OptionValue(Dimension size) : value(std::move(size)) {}
  OptionValue(std::vector<OptionValue> list) : value(std::move(list)) {}
  OptionValue(std::initializer_list<OptionValue> list) : value(std::vector<OptionValue>(list)) {}

  std::variant<bool, Number, std::string, Dimension, std::vector<OptionValue>> value;
};

struct NamedOption {
  std::string name;  // As WebNN spells it: "keepDimensions".
  OptionValue value;
};

}  // namespace weft
