// What a loop's body or a branch does with a value that passes through it, as far as its nodes show.
#pragma once

#include <optional>

#include "formats/onnx/network.h"

namespace weft::onnx {

// For each of a body's outputs, the name that it has before any Identity.
Strings origins_of_outputs(const Network& body);

// Whether `name` is the result of a Concat or a scatter, which a loop can do in place.
bool is_update(const Network& body, std::string_view name);

// The output that is the sequence `name` with tensors added at its end, if nothing else reads the sequence.
std::optional<size_t> appended_output(const Network& body, std::string_view name);

}  // namespace weft::onnx
