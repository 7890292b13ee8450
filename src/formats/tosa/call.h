// One operator of a file with the tensors that it names: what the rules check and the lowerings read.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/scalar.h"
#include "weft/tosa/attributes.h"

namespace weft::tosa {

struct Body;

using Integers = std::vector<int64_t>;

// A tensor, or with the type `shape`, a list of sizes.
struct Symbol {
  enum class Kind { undefined, value, constant, variable };

  std::string_view name{};
  DType type = DType::unknown;
  Integers shape{};
  int64_t count = 0;  // Of its elements.
  std::span<const std::byte> data{};
  Kind kind = Kind::undefined;

  int rank() const { return static_cast<int>(shape.size()); }
  bool is_constant() const { return kind == Kind::constant; }
  bool is_variable() const { return kind == Kind::variable; }

  // Of a constant.
  Scalar element(int64_t index = 0) const;
  Integers integers() const;
};

using Symbols = std::vector<const Symbol*>;

// `"x" (int8[1,8])`
std::string to_string(const Symbol& symbol);

// What convolutions and pooling share. There is an entry for each spatial axis, and in `pad` there are two.
struct Window {
  Integers kernel{};
  Integers pad{};
  Integers stride{};
  Integers dilation{};
};

// A variable is read by being an input, and written by being an output.
struct Call {
  Op op{};
  size_t position = 0;  // In the file's block.
  const OpAttributes* attributes = nullptr;
  Symbols inputs{};
  Symbols outputs{};
  std::vector<const Body*> bodies{};  // Then and else; or the condition and the loop's body.

  const Symbol& input(size_t index = 0) const { return *inputs[index]; }
  const Symbol& output(size_t index = 0) const { return *outputs[index]; }

  template <class Kind>
  const Kind& as() const {
    return std::get<Kind>(*attributes);
  }

  // Attributes that several kinds have.
  int axis() const;
  std::optional<NanPropagationMode> nan_mode() const;
  std::optional<DType> acc_type() const;
  Window window() const;
};

}  // namespace weft::tosa
