// Movement, which is views and reshapes: its canonical form, and how a pass looks through it.
#pragma once

#include <optional>
#include <vector>

#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::passes {

// Joins movements, so that the passes after it meet one spelling of each:
//
//   view(view(x)) -> view(x)
//   reshape(reshape(x)) -> reshape(x)
//   view(unsqueeze(x)) -> view(x), and so for any reshape that only adds or drops axes of size 1, on either side
//
// Padding stays apart. So do a transpose and a reshape of data, since an engine carries layouts and epilogues across
// each of those, but not across any view.
extern const ir::Rule canonicalize;

// The map of a view without padding, or of a reshape that only adds or drops axes of size 1.
std::optional<ir::IndexMap> map_of_movement(ir::Value value);

// What a value is made from by movement alone: for pad(reshape(x)), {x, {reshape(x), pad(reshape(x))}}.
struct Moved {
  ir::Value source;
  std::vector<ir::Value> steps{};

  bool pads() const;
};
Moved trace_movement(ir::Value value);

}  // namespace weft::passes
