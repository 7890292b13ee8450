// Reads a WeftArgument as the kind that it says it is. Errors name the argument.
#pragma once

#include <string>

#include "weft/limits.h"
#include "weft/named_option.h"
#include "weft/operand.h"
#include "weft/weft.h"

namespace weft::capi {

std::string name_of(const WeftArgument& argument);
bool to_bool(const WeftArgument& argument);
int64_t to_int(const WeftArgument& argument);
std::string to_text(const WeftArgument& argument);
NamedOperand to_operand(const WeftArgument& argument);
NamedOption to_option(const WeftArgument& argument);
Limits to_limits(const WeftArgument* arguments, size_t count);

}  // namespace weft::capi
