#include "ops/fields.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/check.h"
#include "weft/named_option.h"
#include "weft/number.h"

namespace weft::ops {
namespace {

template <class T>
std::string show_list(const std::vector<T>& list) {
  std::vector<std::string> entries;
  entries.reserve(list.size());
  for (const T& entry : list) entries.push_back(show(entry));
  return format("{}", entries);
}

}  // namespace

Words words(InputLayout) { return {"nchw", "nhwc"}; }
Words words(Conv2dFilterLayout) { return {"oihw", "hwio", "ohwi", "ihwo"}; }
Words words(ConvTranspose2dFilterLayout) { return {"iohw", "hwoi", "ohwi"}; }
Words words(RoundingType) { return {"floor", "ceil"}; }
Words words(InterpolationMode) { return {"nearest-neighbor", "linear"}; }
Words words(PaddingMode) { return {"constant", "edge", "reflection", "symmetric"}; }
Words words(RecurrentDirection) { return {"forward", "backward", "both"}; }
Words words(RecurrentActivation) { return {"relu", "sigmoid", "tanh"}; }
Words words(GruWeightLayout) { return {"zrn", "rzn"}; }
Words words(LstmWeightLayout) { return {"iofg", "ifgo"}; }

std::string show(bool truth) { return truth ? "true" : "false"; }
std::string show(int integer) { return std::to_string(integer); }
std::string show(int64_t integer) { return std::to_string(integer); }
std::string show(double real) { return format("{}", real); }
std::string show(Dim size) { return symbol(size); }
std::string show(Scalar number) { return to_string(number); }
std::string show(DataType type) { return std::string(to_string(type)); }
std::string show(const Axes& list) { return show_list(list); }
std::string show(const Integers& list) { return show_list(list); }
std::string show(const Shape& list) { return show_list(list); }
std::string show(const std::vector<double>& list) { return show_list(list); }
std::string show(const std::vector<RecurrentActivation>& list) { return show_list(list); }
std::string show(const Words& choices, size_t chosen) { return std::string(choices.at(chosen)); }

std::string show(const Variant<int64_t, Shape>& count_or_sizes) {
  return std::visit([](const auto& either) { return show(either); }, count_or_sizes);
}

Dim to_dim(const Dimension& dimension, DynamicSizes dynamic_sizes) {
  if (!dimension.size) return dimension.name.empty() ? -1 : dynamic_sizes(dimension.name);
  check(*dimension.size >= 0, "the size {} is negative; in reshape, Dimension() stands for what the others leave",
        *dimension.size);
  return *dimension.size;
}

void FieldReader::finish() const {
  for (const NamedOption& option : options_) {
    if (std::ranges::count(known_, option.name) > 0) continue;
    fail(ErrorKind::invalid_argument, "there is no option {}; it has {}", quote(option.name),
         known_.empty() ? "none" : join(known_, ", "));
  }
}

const OptionValue* FieldReader::find(std::string_view name, FieldUse use) {
  if (use == FieldUse::internal) return nullptr;
  known_.push_back(name);
  const auto count = std::ranges::count(options_, name, &NamedOption::name);
  check(count <= 1, "{} is given twice", name);
  check(count == 1 || use == FieldUse::option, "{} is missing", name);
  return count == 0 ? nullptr : &std::ranges::find(options_, name, &NamedOption::name)->value;
}

void FieldReader::refuse(std::string_view expected) const {
  fail(ErrorKind::invalid_argument, "{} takes {}", known_.back(), expected);
}

void FieldReader::read(const OptionValue& value, bool& field) const {
  if (!std::holds_alternative<bool>(value.value)) refuse("true or false");
  field = std::get<bool>(value.value);
}

void FieldReader::read(const OptionValue& value, Scalar& field) const {
  if (!std::holds_alternative<Number>(value.value)) refuse("numbers");
  field = to_scalar(std::get<Number>(value.value));
}

void FieldReader::read(const OptionValue& value, double& field) const {
  Scalar number;
  read(value, number);
  field = number.real();
}

void FieldReader::read(const OptionValue& value, int64_t& field) const {
  double real = 0;
  read(value, real);
  if (real != std::trunc(real) || std::abs(real) >= 0x1p53) refuse(format("integers below 2^53, not {}", real));
  field = static_cast<int64_t>(real);
}

void FieldReader::read(const OptionValue& value, int& field) const {
  int64_t wide = 0;
  read(value, wide);
  if (!std::in_range<int>(wide)) refuse(format("integers below 2^31, not {}", wide));
  field = static_cast<int>(wide);
}

void FieldReader::read(const OptionValue& value, Dim& field) const {
  int64_t size = 0;
  read(value, size);
  field = size;
}

void FieldReader::read(const OptionValue& value, DataType& field) const {
  const auto* word = std::get_if<std::string>(&value.value);
  const std::optional<DataType> type = word != nullptr ? parse_data_type(*word) : std::nullopt;
  if (!type) refuse("the name of a data type");
  field = *type;
}

void FieldReader::read(const OptionValue& value, Shape& field) const {
  field.clear();
  for (const OptionValue& entry : list(value)) {
    const auto* dimension = std::get_if<Dimension>(&entry.value);
    int64_t size = 0;
    if (dimension == nullptr) read(entry, size);
    if (size < 0) refuse(format("sizes, and {} is negative", size));
    field.push_back(dimension != nullptr ? to_dim(*dimension, dynamic_sizes_) : size);
  }
}

void FieldReader::read(const OptionValue& value, Variant<int64_t, Shape>& field) const {
  if (std::holds_alternative<Number>(value.value)) return read(value, field.emplace<int64_t>());
  read(value, field.emplace<Shape>());
}

template <class T>
void FieldReader::read(const OptionValue& value, std::vector<T>& field) const {
  field.clear();
  for (const OptionValue& entry : list(value)) read(entry, field.emplace_back());
}

template void FieldReader::read(const OptionValue&, Axes&) const;
template void FieldReader::read(const OptionValue&, Integers&) const;
template void FieldReader::read(const OptionValue&, std::vector<double>&) const;
template void FieldReader::read(const OptionValue&, std::vector<RecurrentActivation>&) const;

const std::vector<OptionValue>& FieldReader::list(const OptionValue& value) const {
  const auto* entries = std::get_if<std::vector<OptionValue>>(&value.value);
  if (entries == nullptr) refuse("a list");
  return *entries;
}

size_t FieldReader::choose(const OptionValue& value, const Words& choices) const {
  const auto* word = std::get_if<std::string>(&value.value);
  const auto found = word != nullptr ? std::ranges::find(choices, *word) : choices.end();
  if (found == choices.end()) refuse(format("one of {}", join(choices, ", ")));
  return found - choices.begin();
}

Scalar to_scalar(const Number& number) {
  if (const auto* real = std::get_if<double>(&number.value)) return Scalar::from_real(float64, *real);
  if (const auto* integer = std::get_if<int64_t>(&number.value)) return Scalar::from_integer(int64, *integer);
  return Scalar::from_integer(uint64, static_cast<int64_t>(std::get<uint64_t>(number.value)));
}

Scalar nearest(Scalar number, DataType type) {
  if (!integer_types.contains(type)) return number.cast(type);
  if (is_float(number.type())) return Scalar::from_real(type, std::nearbyint(number.real()));
  if (is_signed_integer(number.type()) && number.integer() < 0) {
    return Scalar::from_integer(type, std::max(number.integer(), Scalar::lowest(type).integer()));
  }
  return Scalar::from_integer(type, std::min<uint64_t>(number.integer(), Scalar::highest(type).integer()));
}

}  // namespace weft::ops
