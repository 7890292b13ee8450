#include "capi/arguments.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/budget.h"
#include "base/data_type.h"
#include "base/error.h"
#include "base/limits.h"
#include "capi/boundary.h"
#include "capi/handles.h"

namespace weft::capi {
namespace {

// The two lists of types are in one order.
static_assert(static_cast<int>(float8_e5m2) == WEFT_FLOAT8_E5M2 && std::size(all_data_types) == WEFT_FLOAT8_E5M2 + 1);
static_assert(max_rank <= WEFT_SHAPE_CAPACITY);

bool is_data_type(WeftDataType type) { return type >= 0 && type < std::ssize(all_data_types); }

void check_kind(const WeftArgument& argument, WeftArgumentKind kind, const char* maker) {
  if (argument.kind != kind) fail(ErrorKind::invalid_argument, "{} must be a {}", quote(name_of(argument)), maker);
}

template <class T, class Convert = std::identity>
OptionValue to_list(const WeftArgument& argument, Convert convert = {}) {
  std::vector<OptionValue> list;
  for (const T& entry : array(static_cast<const T*>(argument.value.pointer), argument.count, "the list")) {
    list.emplace_back(convert(entry));
  }
  return list;
}

OptionValue to_value(const WeftArgument& argument) {
  switch (argument.kind) {
    case WEFT_ARGUMENT_BOOL:
      return argument.value.integer != 0;
    case WEFT_ARGUMENT_INT:
      return argument.value.integer;
    case WEFT_ARGUMENT_UINT:
      return argument.value.natural;
    case WEFT_ARGUMENT_REAL:
      return argument.value.real;
    case WEFT_ARGUMENT_TEXT:
      return text(static_cast<const char*>(argument.value.pointer), "the text");
    case WEFT_ARGUMENT_INTS:
      return to_list<int64_t>(argument);
    case WEFT_ARGUMENT_REALS:
      return to_list<double>(argument);
    case WEFT_ARGUMENT_TEXTS:
      return to_list<const char*>(argument, [](const char* entry) { return text(entry, "an entry"); });
    case WEFT_ARGUMENT_SHAPE:
      return to_list<WeftDimension>(argument, to_dimension);
    default:
      fail(ErrorKind::invalid_argument, "{} is not the WeftArgumentKind of an option", argument.kind);
  }
}

}  // namespace

DataType to_data_type(WeftDataType type) {
  if (!is_data_type(type)) fail(ErrorKind::invalid_argument, "{} is not a WeftDataType", type);
  return static_cast<DataType>(type);
}

Dimension to_dimension(const WeftDimension& dimension) {
  const std::string name = dimension.name != nullptr ? dimension.name : "";
  if (dimension.size == WEFT_FREE) {
    return dimension.maximum == 0 ? Dimension::free(name) : Dimension::free(name, dimension.maximum);
  }
  if (!name.empty() || dimension.maximum != 0) {
    fail(ErrorKind::invalid_argument, "a dimension with a name or a maximum has the size WEFT_FREE, not {}",
         dimension.size);
  }
  return dimension.size;
}

void read_descriptor(const WeftTensor& tensor, OperandDescriptor& descriptor) {
  if (tensor.rank < 0 || tensor.rank > max_rank) {
    fail(ErrorKind::invalid_argument, "the rank is {}, but must be from 0 to {}", tensor.rank, max_rank);
  }
  descriptor.data_type = to_data_type(tensor.data_type);
  descriptor.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  descriptor.element_count();  // Refuses negative and excessive sizes.
}

std::vector<std::string> to_texts(const WeftArgument& argument) {
  const std::string name = name_of(argument);
  if (argument.kind != WEFT_ARGUMENT_TEXTS) fail(ErrorKind::invalid_argument, "{} must be a list of text", quote(name));
  std::vector<std::string> texts;
  for (const char* each : array(static_cast<const char* const*>(argument.value.pointer), argument.count, name))
    texts.emplace_back(text(each, "a name"));
  return texts;
}

OperandDescriptor to_descriptor(const WeftTensor& tensor) {
  OperandDescriptor descriptor;
  read_descriptor(tensor, descriptor);
  return descriptor;
}

void describe(const OperandDescriptor& descriptor, WeftTensor& tensor) {
  ensure(std::ssize(descriptor.shape) <= WEFT_SHAPE_CAPACITY, "a WeftTensor has room for every shape");
  tensor.data_type = static_cast<WeftDataType>(descriptor.data_type);
  tensor.rank = static_cast<int32_t>(descriptor.shape.size());
  std::ranges::copy(descriptor.shape, tensor.shape);
  tensor.byte_length = descriptor.byte_length();
}

OwnedPort::OwnedPort(Port port)
    : port_(std::move(port)),
      view_{port_.name.c_str(), static_cast<WeftDataType>(port_.data_type), WEFT_UNKNOWN_RANK, nullptr} {
  if (!port_.shape) return;
  for (const auto& [size, name, maximum] : *port_.shape) {
    shape_.push_back({size.value_or(WEFT_FREE), size || name.empty() ? nullptr : name.c_str(), maximum.value_or(0)});
  }
  view_.rank = static_cast<int32_t>(shape_.size());
  view_.shape = shape_.data();
}

std::string name_of(const WeftArgument& argument) { return text(argument.name, "an argument's name"); }

bool to_bool(const WeftArgument& argument) {
  check_kind(argument, WEFT_ARGUMENT_BOOL, "weft_bool");
  return argument.value.integer != 0;
}

int64_t to_int(const WeftArgument& argument) {
  check_kind(argument, WEFT_ARGUMENT_INT, "weft_int");
  return argument.value.integer;
}

std::string to_text(const WeftArgument& argument) {
  check_kind(argument, WEFT_ARGUMENT_TEXT, "weft_text");
  return std::get<std::string>(to_option(argument).value.value);
}

NamedOperand to_operand(const WeftArgument& argument) {
  check_kind(argument, WEFT_ARGUMENT_OPERAND, "weft_operand");
  const std::string name = name_of(argument);
  return {name,
          required(static_cast<const WeftOperand*>(argument.value.pointer), "the operand " + quote(name)).operand};
}

NamedOption to_option(const WeftArgument& argument) {
  const std::string name = name_of(argument);
  return {name, with_context([&] { return quote(name); }, [&] { return to_value(argument); })};
}

Limits to_limits(const WeftArgument* arguments, size_t count) {
  Limits limits;
  std::set<std::string> seen;
  for (const WeftArgument& argument : array(arguments, count, "limits")) {
    const std::string name = name_of(argument);
    if (!seen.insert(name).second) fail(ErrorKind::invalid_argument, "{} is given twice", quote(name));
    if (argument.kind != WEFT_ARGUMENT_INT || argument.value.integer < 0)
      check_kind(argument, WEFT_ARGUMENT_UINT, "weft_uint, or a weft_int from 0 up");
    set_limit(limits, name, argument.kind == WEFT_ARGUMENT_INT ? argument.value.integer : argument.value.natural);
  }
  return limits;
}

}  // namespace weft::capi

WeftArgument weft_operand(const char* name, const WeftOperand* operand) {
  return {name, WEFT_ARGUMENT_OPERAND, 0, {.pointer = operand}};
}

WeftArgument weft_bool(const char* name, bool value) { return {name, WEFT_ARGUMENT_BOOL, 0, {.integer = value}}; }
WeftArgument weft_int(const char* name, int64_t value) { return {name, WEFT_ARGUMENT_INT, 0, {.integer = value}}; }
WeftArgument weft_uint(const char* name, uint64_t value) { return {name, WEFT_ARGUMENT_UINT, 0, {.natural = value}}; }
WeftArgument weft_real(const char* name, double value) { return {name, WEFT_ARGUMENT_REAL, 0, {.real = value}}; }

WeftArgument weft_text(const char* name, const char* value) {
  return {name, WEFT_ARGUMENT_TEXT, 0, {.pointer = value}};
}

WeftArgument weft_ints(const char* name, const int64_t* values, size_t count) {
  return {name, WEFT_ARGUMENT_INTS, count, {.pointer = values}};
}

WeftArgument weft_reals(const char* name, const double* values, size_t count) {
  return {name, WEFT_ARGUMENT_REALS, count, {.pointer = values}};
}

WeftArgument weft_texts(const char* name, const char* const* values, size_t count) {
  return {name, WEFT_ARGUMENT_TEXTS, count, {.pointer = static_cast<const void*>(values)}};
}

WeftArgument weft_shape(const char* name, const WeftDimension* values, size_t count) {
  return {name, WEFT_ARGUMENT_SHAPE, count, {.pointer = values}};
}

using namespace weft::capi;

const char* weft_data_type_name(WeftDataType type) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals, and so end in a zero.
  return is_data_type(type) ? to_string(static_cast<weft::DataType>(type)).data() : nullptr;
}

WeftStatus weft_tensor_measure(WeftTensor* tensor) {
  return guarded([&] {
    WeftTensor& given = required(tensor, "tensor");
    describe(to_descriptor(given), given);
  });
}
