#include "weft/precision.h"

#include "base/error.h"

namespace weft {

Precision parse_precision(std::string_view name) {
  if (name == "standard") return Precision::standard;
  if (name == "strict") return Precision::strict;
  if (name == "bf16") return Precision::bf16;
  fail(ErrorKind::invalid_argument, R"(precision is {}, but must be "standard", "strict" or "bf16")", quote(name));
}

}  // namespace weft
