#include "formats/tosa/call.h"

#include "base/format.h"
#include "formats/tosa/elements.h"

namespace weft::tosa {

Scalar Symbol::element(int64_t index) const { return load_element(type, data, index); }

Integers Symbol::integers() const {
  Integers values;
  for (int64_t index = 0; index < count; ++index) values.push_back(element(index).integer());
  return values;
}

std::string to_string(const Symbol& symbol) {
  return format("{} ({}{})", quote(symbol.name), symbol.type, symbol.shape);
}

int Call::axis() const {
  int axis = 0;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.axis; }) axis = kind.axis;
      },
      *attributes);
  return axis;
}

std::optional<NanPropagationMode> Call::nan_mode() const {
  std::optional<NanPropagationMode> mode;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.nan_mode; }) mode = kind.nan_mode;
      },
      *attributes);
  return mode;
}

std::optional<DType> Call::acc_type() const {
  std::optional<DType> type;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.acc_type; }) type = kind.acc_type;
      },
      *attributes);
  return type;
}

Window Call::window() const {
  Window window;
  const auto list = [](std::span<const int32_t> entries) { return Integers(entries.begin(), entries.end()); };
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.kernel; }) window.kernel = list(kind.kernel);
        if constexpr (requires { kind.pad; }) window.pad = list(kind.pad);
        if constexpr (requires { kind.out_pad; }) window.pad = list(kind.out_pad);
        if constexpr (requires { kind.stride; }) window.stride = list(kind.stride);
        if constexpr (requires { kind.dilation; }) window.dilation = list(kind.dilation);
      },
      *attributes);
  window.dilation.resize(window.stride.size(), 1);
  if (window.kernel.empty()) {
    const auto first = input(1).shape.begin() + (op == Op::DEPTHWISE_CONV2D ? 0 : 1);
    window.kernel.assign(first, first + std::ssize(window.stride));
  }
  return window;
}

}  // namespace weft::tosa
