// Which outputs of a model a stream gives back to which inputs, as far as the ports' names and shapes tell.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/source.h"
#include "weft/stream_options.h"

namespace weft::runtime {

// For past_key_values.0.key [batch, 3, past, 64], the batch axis is 0 and the length axis is 2.
struct Carry {
  static constexpr int none = -1;

  size_t input = 0;
  size_t output = 0;
  DataType stored = float32;
  int batch_axis = none;
  // Along this the state may grow, so its buffer has a capacity beyond its length.
  int length_axis = none;
  // The length axis is the port's only dynamic one, and might be the batch instead, as in [2, ?, 128].
  bool is_ambiguous = false;

  bool operator==(const Carry&) const = default;
};

// Empty for a graph that is no stream.
struct Carrying {
  std::vector<Carry> carries{};
  std::vector<size_t> last_only{};  // Of the outputs.

  // The positions of the ports that are not carried, which the caller gives and takes.
  std::vector<size_t> given_inputs(const ir::Source& source) const;
  std::vector<size_t> given_outputs(const ir::Source& source) const;

  bool operator==(const Carrying&) const = default;
};

// For each output, the input whose next value its name says that it is.
std::vector<std::optional<size_t>> usual_inputs(const ir::Source& source);

// Refuses names that the model lacks, and pairs that cannot fit.
Carrying choose_carrying(const ir::Source& source, const StreamOptions& options);

// The port and the axis, among the inputs at `positions`, that first have a dynamic size of this name.
std::optional<std::pair<size_t, size_t>> find_dimension(const ir::Source& source, std::span<const size_t> positions,
                                                        const Dimension& dimension);

}  // namespace weft::runtime
