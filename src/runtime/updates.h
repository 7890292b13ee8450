// Tracing a model whose state lives in buffers that have room to grow.
//
// The model sees the part of a buffer that is in use, in its own type. However it appends to that, the trace scatters
// into the whole buffer instead, which a backend can do in place:
//
//   past    = cast(buffer[:length])                     next    = scatter(buffer, length + iota, cast(new))
//   present = concat(past, new)                  ->     present = cast(next[:length + count])
//
// Beyond its length a buffer holds zeros, so a cache that the model pads with zeros needs no work either.
#pragma once

#include "runtime/carrying.h"

namespace weft::runtime {

// What an output of a trace is to the inputs.
struct Update {
  // The input whose next value it is, by its name or because it scatters into that.
  std::optional<size_t> input{};
  // Of a carried output: it is its input's whole buffer with some elements changed, and not a new, dense tensor.
  bool keeps_buffer = false;
  ir::Dim length{};  // Of a carried output, along its length axis.
};

// Sets the outputs of `graph`, whose carried inputs are buffers. `lengths` has an entry for each carry that has a
// length axis. Gives an entry for each of the source's outputs.
std::vector<Update> trace_with_updates(const ir::Source& source, const Carrying& carrying,
                                       std::span<const ir::Dim> lengths, ir::Graph& graph);

}  // namespace weft::runtime
