// The one description of the 75 operators: their names, their operands, and the types that each takes.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "formats/tosa/elements.h"
#include "weft/tosa/target.h"

namespace weft::tosa {

// Which of a mode's types an operand has, unless it has one fixed type.
enum class Slot { in, weight, out, fixed, any };

enum class Role {
  tensor,
  constant,    // Unless the target has EXT-DYNAMIC.
  zero_point,  // A constant of shape [1].
  shape,
  list,  // Any number of tensors. Comes last.
};

struct Parameter {
  std::string_view name;
  Slot slot = Slot::in;
  int min_rank = 0;
  int max_rank = 32;
  Role role = Role::tensor;
  DType fixed = DType::unknown;
};

// One row of the specification's table of supported types. An empty `weight` or `out` means the type of `in`, and an
// empty `acc` means that the operator has no acc_type.
//
// A mode needs the profile and the extensions of its types, where floats outrank integers: ARGMAX of fp32 gives int32
// without the integer profile.
struct Mode {
  DTypes in{};
  DTypes weight{};
  DTypes out{};
  DTypes acc{};
  std::optional<Extension> extension{};  // That it needs besides.
  bool in_either_profile = false;        // Although its types are integers.
};

// Operators that share their rules for sizes and attributes, and most of their lowering.
enum class Family {
  convolution,
  pooling,
  matrix,
  fourier,
  elementwise,
  reduction,
  movement,
  indexing,
  resize,
  rescale,
  constant,
  control,
  variable,
};

struct Signature {
  std::string_view name;
  Family family;
  std::span<const Parameter> inputs;
  std::span<const Parameter> outputs;
  std::span<const Mode> modes;  // Empty if any types will do.
};

// `op` must be of TOSA 1.0.
const Signature& signature_of(Op op);

}  // namespace weft::tosa
