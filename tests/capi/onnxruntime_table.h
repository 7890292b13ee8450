// Calls into a table of ONNX Runtime's functions by their names. The caller spells each argument with its exact type.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "capi/onnxruntime/table.h"

// Clang would object that a handle is `void*` here, and a pointer to a class there.
#ifdef __clang__
#define WEFT_ANY_HANDLES [[clang::no_sanitize("function")]]
#else
#define WEFT_ANY_HANDLES
#endif

namespace weft::testing {

class OrtTable {
 public:
  static constexpr auto names = std::to_array<std::string_view>({
#define STATUS(name) #name,
#define OTHER(name) #name,
#include "capi/onnxruntime/slots.inc"
#undef STATUS
#undef OTHER
  });

  explicit OrtTable(const ort::ApiBase* base) : slots_(base->get_api(16)) {}

  template <class Result = void*, class... Arguments>
  WEFT_ANY_HANDLES Result call(std::string_view name, Arguments... arguments) const {
    const ort::Slot slot = slots_[std::ranges::find(names, name) - names.begin()];
    return reinterpret_cast<Result (*)(Arguments...)>(slot)(arguments...);
  }

  // The status's code, which is 0 if there is none. `message` is then its text.
  template <class... Arguments>
  int code(std::string_view name, Arguments... arguments) {
    void* status = call(name, arguments...);
    message = status != nullptr ? call<const char*>("GetErrorMessage", status) : "";
    const int found = status != nullptr ? call<int>("GetErrorCode", status) : 0;
    call<void>("ReleaseStatus", status);
    return found;
  }

  std::string message;

 private:
  const ort::Slot* slots_;
};

}  // namespace weft::testing
