#include "tosa_attributes.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "arrays.h"
#include "base/error.h"
#include "formats/tosa/attribute_list.h"
#include "formats/tosa/elements.h"
#include "text.h"

namespace weft::python {
namespace {

using tosa::DType;
using Bytes = std::span<const std::byte>;
using Words = std::vector<std::string_view>;

template <class T>
nb::object show(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return to_str(value);
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return nb::bytes(value.data(), value.size());
  } else if constexpr (std::is_enum_v<T>) {
    return to_str(to_string(value));
  } else {
    return nb::tuple(nb::cast(std::vector(value.begin(), value.end())));
  }
}

[[noreturn]] void refuse(nb::handle value, std::string_view expected) {
  fail(ErrorKind::invalid_argument, "expected {}, but found {}", expected, nb::repr(value).c_str());
}

template <class T>
T convert(nb::handle value, std::string_view expected) {
  T converted{};
  if (!nb::try_cast(value, converted)) refuse(value, expected);
  return converted;
}

void read(nb::handle value, bool& to) { to = convert<bool>(value, "True or False"); }
void read(nb::handle value, int32_t& to) { to = convert<int32_t>(value, "an integer below 2^31"); }
void read(nb::handle value, double& to) { to = convert<double>(value, "a number"); }
void read(nb::handle value, DType& to) { to = to_tosa_type(value); }
void read(nb::handle value, tosa::Axes& to) { to = tosa::Axes(convert<std::vector<int32_t>>(value, "integers")); }

void read(nb::handle value, std::string_view& to) {
  if (!nb::isinstance<nb::str>(value)) refuse(value, "a str");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) nb::raise_python_error();
  to = {text, static_cast<size_t>(size)};
}

void read(nb::handle value, Bytes& to) {
  if (!nb::isinstance<nb::bytes>(value)) refuse(value, "bytes");
  const auto bytes = nb::borrow<nb::bytes>(value);
  to = {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

template <size_t count>
void read(nb::handle value, std::array<int32_t, count>& to) {
  const std::string expected = format("{} integers", count);
  const auto entries = convert<std::vector<int32_t>>(value, expected);
  if (entries.size() != count) refuse(value, expected);
  std::ranges::copy(entries, to.begin());
}

template <tosa::Choice T>
void read(nb::handle value, T& to) {
  const auto choices = words(to);
  const auto found = std::ranges::find(choices, lower_case(text_of(value)));
  if (found == choices.end()) refuse(value, "one of " + join(choices, ", "));
  to = static_cast<T>(found - choices.begin() + 1);
}

}  // namespace

nb::dict to_dict(const tosa::OpAttributes& attributes) {
  nb::dict shown;
  const auto add = [&](const char* name, const auto& value) { shown[name] = show(value); };
  tosa::for_each_attribute(attributes, add);
  return shown;
}

tosa::OpAttributes to_attributes(tosa::Op op, const nb::dict& given) {
  tosa::OpAttributes attributes = tosa::default_attributes(op);
  Words known;
  const auto fill = [&](const char* name, auto& member) {
    known.emplace_back(name);
    if (given.contains(name)) with_context([&] { return name; }, [&] { read(given[name], member); });
  };
  tosa::for_each_attribute(attributes, fill);
  for (const auto& [name, value] : given) {
    if (std::ranges::count(known, text_of(name)) > 0) continue;
    fail(ErrorKind::invalid_argument, "there is no attribute {}; it has {}", quote(text_of(name)),
         known.empty() ? "none" : join(known, ", "));
  }
  for (const char* name : {"axis", "min_val", "max_val"}) {  // 0 is valid for these, and seldom what was meant.
    if (std::ranges::count(known, name) > 0 && !given.contains(name))
      fail(ErrorKind::invalid_argument, "the attribute {} must be given", quote(name));
  }
  return attributes;
}

DType to_tosa_type(nb::handle dtype) {
  std::vector<DType> types;
  for (uint32_t number = 1; is_known(DType{number}); ++number) types.push_back(DType{number});
  const std::string name = text_of(dtype);
  auto found = std::ranges::find(types, name, [](DType type) { return to_string(type); });
  if (found == types.end()) found = std::ranges::find(types, to_data_type(dtype), tosa::data_type);
  if (found == types.end()) {
    fail(ErrorKind::invalid_argument, "TOSA has no {}; its types are {}", to_data_type(dtype), join(types, ", "));
  }
  return *found;
}

}  // namespace weft::python
