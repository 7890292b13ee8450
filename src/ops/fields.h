// For each type that an option may have: how it is shown and described, and how it is read from a value given by name.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/scalar.h"
#include "base/variant.h"
#include "ops/operator.h"
#include "weft/enums.h"

namespace weft {
struct Dimension;
struct Number;
struct OptionValue;
}  // namespace weft

namespace weft::ops {

// WebNN's words for the enumerators, in their order.
using Words = std::vector<std::string_view>;
Words words(InputLayout);
Words words(Conv2dFilterLayout);
Words words(ConvTranspose2dFilterLayout);
Words words(RoundingType);
Words words(InterpolationMode);
Words words(PaddingMode);
Words words(RecurrentDirection);
Words words(RecurrentActivation);
Words words(GruWeightLayout);
Words words(LstmWeightLayout);

template <class T>
concept Choice = requires(T choice) { words(choice); };

std::string show(bool truth);
std::string show(int integer);
std::string show(int64_t integer);
std::string show(double real);
std::string show(Dim size);
std::string show(Scalar number);
std::string show(DataType type);
std::string show(const Axes& list);
std::string show(const Integers& list);
std::string show(const Shape& list);
std::string show(const std::vector<double>& list);
std::string show(const std::vector<RecurrentActivation>& list);
std::string show(const Variant<int64_t, Shape>& count_or_sizes);
std::string show(const Words& choices, size_t chosen);

std::string show(Choice auto choice) { return show(words(choice), static_cast<size_t>(choice)); }

template <class T>
std::string show(const std::optional<T>& value) {
  return value ? show(*value) : "";
}

template <class T>
FieldType field_type(const T& field) {
  using enum FieldType::Entry;
  if constexpr (std::is_same_v<T, bool>) {
    return {truth};
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, Dim>) {
    return {integer};
  } else if constexpr (std::is_same_v<T, double> || std::is_same_v<T, Scalar>) {
    return {number};
  } else if constexpr (std::is_same_v<T, DataType>) {
    return {data_type};
  } else if constexpr (Choice<T>) {
    return {.entry = word, .words = words(field)};
  } else if constexpr (std::is_same_v<T, Shape>) {
    return {size, FieldType::Form::list};
  } else if constexpr (std::is_same_v<T, Variant<int64_t, Shape>>) {
    return {size, FieldType::Form::count_or_list};
  } else {  // An optional or a vector.
    FieldType type = field_type(typename T::value_type{});
    if constexpr (requires { field.size(); }) type.form = FieldType::Form::list;
    return type;
  }
}

// A size from the public API, which may not be negative. A dynamic one without a name gives -1.
Dim to_dim(const Dimension& dimension, DynamicSizes dynamic_sizes);

// Fills an operator's fields from options given by name.
class FieldReader {
 public:
  FieldReader(std::span<const NamedOption> options, DynamicSizes dynamic_sizes)
      : options_(options), dynamic_sizes_(dynamic_sizes) {}

  template <class T>
  void read(std::string_view name, FieldUse use, T& field) {
    if (const OptionValue* value = find(name, use)) read(*value, field);
  }

  // Throws if an option belonged to no field.
  void finish() const;

 private:
  const OptionValue* find(std::string_view name, FieldUse use);
  [[noreturn]] void refuse(std::string_view expected) const;

  void read(const OptionValue& value, bool& field) const;
  void read(const OptionValue& value, int& field) const;
  void read(const OptionValue& value, int64_t& field) const;
  void read(const OptionValue& value, double& field) const;
  void read(const OptionValue& value, Dim& field) const;
  void read(const OptionValue& value, Scalar& field) const;
  void read(const OptionValue& value, DataType& field) const;
  void read(const OptionValue& value, Shape& field) const;
  void read(const OptionValue& value, Variant<int64_t, Shape>& field) const;
  template <class T>
  void read(const OptionValue& value, std::vector<T>& field) const;
  const std::vector<OptionValue>& list(const OptionValue& value) const;
  size_t choose(const OptionValue& value, const Words& choices) const;

  template <Choice T>
  void read(const OptionValue& value, T& field) const {
    field = static_cast<T>(choose(value, words(field)));
  }

  template <class T>
  void read(const OptionValue& value, std::optional<T>& field) const {
    read(value, field.emplace());
  }

  std::span<const NamedOption> options_;
  DynamicSizes dynamic_sizes_;
  Words known_;  // The last is the field being read.
};

// As float64, int64 or uint64, and so exact.
Scalar to_scalar(const Number& number);

// WebNN's rule for giving a number the type of a tensor: the nearest value of `type`.
// Unlike in a cast, integers saturate and fractions round to even; NaN is the integer 0.
Scalar nearest(Scalar number, DataType type);

}  // namespace weft::ops
