// Builds a graph on given data, and runs it once through the public API.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "harness/array.h"
#include "harness/backends.h"
#include "weft/graph_builder.h"

namespace weft::harness {

// How data reaches the graph. A compiler folds constants and packs weights, so each way takes other code.
enum class Feed {
  inputs,
  constants,
  mixed,  // Weights are constants, and the rest are inputs.
  free,   // As mixed, and every size of a float input is free.
};

std::string_view to_string(Feed feed);
inline void PrintTo(Feed feed, std::ostream* out) { *out << to_string(feed); }

class Trial {
 public:
  Trial(const std::string& backend, Feed feed) : context(make_context(backend)), builder(context), feed_(feed) {}

  Operand add(const std::string& name, const Array& data, bool is_weight = false);
  std::vector<Array> run(const std::vector<NamedOperand>& outputs);

  Context context;
  GraphBuilder builder;

 private:
  struct Input {
    std::string name;
    Tensor tensor;
  };

  Feed feed_;
  std::vector<Input> inputs_;
};

}  // namespace weft::harness
