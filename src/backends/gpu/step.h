// One kernel launch: a nest of loops, and formulas over them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/formula.h"
#include "ir/tape.h"

namespace weft::gpu {

// What a loop is for. Only a matmul has rows and columns, along which just its left or its right term varies.
enum class Role : uint8_t { batch, row, column, reduced };

// result[i] = epilogue(i, totals), where each total combines its terms over the reduced loops. relu(a @ b + bias) has
// the loops (row, column, reduced), the terms a and b, and the epilogue max(total 0 + bias, 0).
//
// Every formula and place in it has an axis for each loop.
struct Step {
  enum class Kind : uint8_t {
    reduce,   // Total n combines terms[n], which may read earlier totals, over the reduced loops. A map has no terms.
    rows,     // The same, but the result spans the reduced loops too: softmax and normalisation.
    matmul,   // The one total is the sum of terms[0] * terms[1].
    scan,     // The one total combines terms[0] so far.
    scatter,  // In the reduced loops' order, the result, shifted by terms[0], takes or combines with `epilogue`.
  };

  Kind kind = Kind::reduce;
  ir::Shape loops{};  // The outermost first.
  std::vector<Role> roles{};
  std::vector<Formula> terms{};
  std::vector<ir::Combiner> combiners{};
  bool is_exclusive = false;  // Of a scan.
  Formula epilogue{};         // What is stored.
  Place result{};
  std::string label{};

  std::vector<int> loops_with(Role role) const;
  std::vector<int> kept_loops() const;
  // Those of its formulas, and then the result.
  std::vector<const Place*> places() const;
  bool is_static() const;
  std::string_view name() const;
};

// Puts the loops in `order`, drops those of size 1, and merges neighbours that every place walks as one.
void arrange(Step& step, const Order& order);

// The values of dynamic sizes. A static step needs none.
class Extents {
 public:
  Extents() = default;
  explicit Extents(const ir::Sizes& sizes) : sizes_(&sizes) {}

  int64_t operator()(ir::Dim dim) const { return sizes_ != nullptr ? (*sizes_)(dim) : dim.example(); }
  int64_t count(const Step& step, const std::vector<int>& loops) const;

 private:
  const ir::Sizes* sizes_ = nullptr;
};

}  // namespace weft::gpu
