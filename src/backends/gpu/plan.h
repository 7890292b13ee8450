// A graph as steps over numbered storages, for all the sizes that its trace allows.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/formula.h"
#include "base/constant.h"
#include "ir/tape.h"

namespace weft::gpu {

// What a loop is for. Only a matmul has rows and columns, along which just its left or its right term varies.
enum class Role : uint8_t { batch, row, column, reduced };

// One kernel launch: a nest of loops, and formulas over them.
//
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

struct Storage {
  enum class Kind : uint8_t { temporary, input, output, constant };

  Kind kind = Kind::temporary;
  ir::Dim bytes = 0;
  int position = 0;                // Of an input or an output.
  std::optional<Constant> data{};  // A constant without any is the result of a step of the set-up.
};

struct Plan {
  std::vector<Storage> storages{};
  std::vector<Step> setup{};  // They read only constants, and so run once for a model.
  std::vector<Step> steps{};
};

class PlanBuilder {
 public:
  // Labels the steps that are added from now on, unless they have a label.
  void set_label(std::string_view label) { label_ = label; }

  Place allocate(const ir::TensorType& type, const Order& order) { return add_storage({}, type, order); }
  Place port(Storage::Kind kind, int position, const ir::TensorType& type);
  Place literal(const Constant& data, const ir::TensorType& type);
  bool is_constant(const Place& place) const;

  // Adds a step whose loops run in `order`. One that writes all of a temporary from constants joins the set-up.
  void add(Step step, const Order& order, bool writes_all);
  void store(Formula formula, const Place& result, bool writes_all);
  Place store(Formula formula, const Order& order);

  Plan finish() && { return std::move(plan_); }

 private:
  Place add_storage(Storage storage, const ir::TensorType& type, const Order& order);

  Plan plan_;
  std::string_view label_;
};

// planner.cc

// Whether the planner takes an operator without its being lowered.
bool runs_whole(const ir::Node& node);

// The graph's combinations must have been widened, and its argmin and argmax expanded.
Plan make_plan(const ir::Graph& graph);

}  // namespace weft::gpu
