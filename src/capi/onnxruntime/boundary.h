// How a lambda becomes a function of ONNX Runtime's table.
//
//   with_status("GetDimensionsCount", [](const TensorInfo& info, size_t& count) { count = info.sizes.size(); })
//
// In the ABI a reference is a pointer and a string_view a C string, and neither may be null. An exception becomes a
// status.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "capi/boundary.h"

namespace weft::ort {

enum class Code : int {
  ok,
  fail,
  invalid_argument,
  no_such_file,
  runtime_exception = 6,
  invalid_protobuf,
  not_implemented = 9
};

struct Status {
  Code code;
  std::string message;
};

// These two never give null.
Status* make_status(Code code, std::string_view message) noexcept;
Status* status_of_exception() noexcept;
void release(Status* status) noexcept;

struct Function {
  std::string_view name;
  void (*address)();
  bool gives_status;
  size_t arity;
};
using Functions = std::vector<Function>;

Functions environment_functions();
Functions memory_functions();
Functions option_functions();
Functions run_functions();
Functions session_functions();
Functions value_functions();

namespace detail {

template <class Parameter>
struct Abi {
  using Type = Parameter;
  static Parameter read(Type argument) { return argument; }
};
template <class T>
struct Abi<T&> {
  using Type = T*;
  static T& read(Type argument) { return capi::required(argument, "an argument"); }
};
template <>
struct Abi<std::string_view> {
  using Type = const char*;
  static std::string_view read(Type argument) { return capi::text(argument, "a string"); }
};
// A path is of wchar_t on Windows.
template <>
struct Abi<const std::filesystem::path&> {
  using Type = const std::filesystem::path::value_type*;
  static std::filesystem::path read(Type argument) { return &capi::required(argument, "a path"); }
};

template <class Lambda, class Method = decltype(&Lambda::operator())>
struct Entry;

template <class Lambda, class Result, class... Parameters>
struct Entry<Lambda, Result (Lambda::*)(Parameters...) const> {
  static constexpr size_t arity = sizeof...(Parameters);

  static Status* with_status(Abi<Parameters>::Type... arguments) noexcept try {
    Lambda()(Abi<Parameters>::read(arguments)...);
    return nullptr;
  } catch (...) {
    return status_of_exception();
  }

  // It has no way to say that it failed, and gives zero.
  static Result plain(Abi<Parameters>::Type... arguments) noexcept try {
    return Lambda()(Abi<Parameters>::read(arguments)...);
  } catch (...) {
    return Result();
  }
};

}  // namespace detail

template <class Lambda>
Function with_status(std::string_view name, Lambda) {
  return {name, reinterpret_cast<void (*)()>(&detail::Entry<Lambda>::with_status), true, detail::Entry<Lambda>::arity};
}

// The same for a function that has a name.
template <auto function>
Function with_status(std::string_view name) {
  return [&]<class... Parameters>(void (*)(Parameters...)) {
    return with_status(name, [](Parameters... arguments) { function(arguments...); });
  }(function);
}

template <class Lambda>
Function plain(std::string_view name, Lambda) {
  return {name, reinterpret_cast<void (*)()>(&detail::Entry<Lambda>::plain), false, detail::Entry<Lambda>::arity};
}

// For what only tunes ONNX Runtime's insides. docs/onnxruntime.md lists them.
template <class... Parameters>
Function without_effect(std::string_view name) {
  return with_status(name, [](Parameters...) {});
}

template <class T>
Function creating(std::string_view name) {
  return with_status(name, [](T*& made) { made = new T; });
}

template <class T>
Function releasing(std::string_view name) {
  return plain(name, [](T* object) { delete object; });
}

}  // namespace weft::ort
