// Text between Python and weft, where a name from a file need not be UTF-8.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace weft::python {

namespace nb = nanobind;

// Bytes that are not UTF-8 come out as \xNN.
inline nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(decoded);
}

template <class Texts>
nb::tuple to_strs(const Texts& texts) {
  nb::list strs;
  for (const std::string_view text : texts) strs.append(to_str(text));
  return nb::tuple(strs);
}

// Python's str(value). Given an attribute, nb::str would only assume that it is a string.
inline std::string text_of(nb::handle value) {
  const nb::bytes encoded(nb::str(value).attr("encode")("utf-8", "backslashreplace"));
  return {encoded.c_str(), encoded.size()};
}

}  // namespace weft::python
