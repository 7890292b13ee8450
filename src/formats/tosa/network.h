// A file with its names resolved and its operators in an order that they can run in. It points into the File.
#pragma once

#include <deque>
#include <vector>

#include "formats/tosa/call.h"
#include "weft/tosa/validate.h"

namespace weft::tosa {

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
};

// Adds to `problems` what is wrong with the declarations and the joins. Operators that these leave without meaning are
// left out.
Network resolve(const File& file, std::vector<Problem>& problems);

}  // namespace weft::tosa
