// A file with its names resolved and its operators in an order that they can run in. It points into the File.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/format.h"
#include "base/scalar.h"
#include "weft/tosa/attributes.h"
#include "weft/tosa/op.h"
#include "weft/tosa/validate.h"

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
  uint32_t free_axes = 0;  // A bit for each size that the file leaves unknown.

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

// One operator of a file with the tensors that it names: what the rules check and the lowerings read.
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

// A block that a run can reach.
struct Body {
  std::string_view region{};
  std::string_view block{};
  Symbols inputs{};
  Symbols outputs{};
  std::vector<Call> calls{};
  Symbols borrowed{};  // The variables that it uses, and what it reads from enclosing blocks; its own bodies included.
  int nesting = 0;     // How many levels of control flow lie inside it.

  Problem problem(std::string message) const;
  Problem problem(const Call& call, std::string message) const;
};

struct Network {
  std::deque<Symbol> symbols{};
  std::deque<Body> bodies{};  // A run starts at the first.
  Symbols variables{};
  std::deque<Integers> lists{};  // The data of shapes that the file leaves to be worked out.
};

// Adds to `problems` what is wrong with the declarations and the joins. Operators that these leave without meaning are
// left out. Any unknown sizes are for `settle_sizes`.
Network resolve(const File& file, bool allows_unknown_sizes, std::vector<Problem>& problems);

// Throws unless each size is known and the whole is not absurdly large.
void check_sizes(const Symbol& symbol);

// How a file is refused, and how messages name its parts.

template <class... Args>
void require(bool holds, Pattern<Args...> otherwise, const Args&... arguments) {
  if (!holds) fail(ErrorKind::invalid_file, otherwise, arguments...);
}

inline std::string describe_place(std::string_view region, std::string_view block) {
  return format("region {}, block {}", quote(region), quote(block));
}

// `index` is the operator's position in the block, from 0.
inline std::string describe_place(std::string_view region, std::string_view block, size_t index, Op op) {
  return format("{}, operator {}{}", describe_place(region, block), index,
                op.name() ? format(" ({})", *op.name()) : "");
}

}  // namespace weft::tosa
