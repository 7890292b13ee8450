// The specification's rules. Each `check_` function throws at the first that one operator breaks, and `judge` applies
// them all to a whole file.
#pragma once

#include <vector>

#include "formats/tosa/network.h"
#include "formats/tosa/target.h"
#include "weft/error.h"

namespace weft::tosa {

// What the operator's signature says: the number, ranks and types of its operands, and which must be constants.
void check_signature(const Call& call, Demands& demands);
// For a call that fits its signature: its attributes, its operands' sizes, and the regions that it runs.
void check_rules(const Call& call, Demands& demands);
// The shape of its outputs, or nothing if its operands do not decide that. It checks what it relies on.
std::optional<Integers> implied_shape(const Call& call, Demands& demands);

void check_variable(const Symbol& variable, Demands& demands);
// Of the input at `position`, which is known only in a run if it is not a constant.
void check_zero_point(const Call& call, size_t position, double value);

struct Verdict {
  Network network{};
  std::vector<Problem> problems{};
  Target least_target{};
};

struct Sizing {
  int64_t batch = 1;    // For the inputs that leave it free.
  bool infers = false;  // Whether sizes may be unknown even if no batch is, as in MLIR.
};

Verdict judge(const File& file, const Target& target, Sizing sizing = {});

// Throws if there are any, listing the first few.
void refuse(const std::vector<Problem>& problems, ErrorKind kind = ErrorKind::invalid_file);

}  // namespace weft::tosa
