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

// What a loop is for. In a matmul, just the left term varies along the rows, and just the right along the columns.
// In attention, the rows are queries, the columns the values' features, the reduced loop the keys, and `feature` the
// loop of their dot products.
enum class Role : uint8_t { batch, row, column, reduced, feature };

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
    attention,
  };
  // Attention's terms. The score reads the dot product as total 0. The last two are there only if keys have ranges.
  enum Term : uint8_t { query, key, value, score, key_begin, key_end };
  // And its totals: the greatest score, the sum of exp(score - greatest), and the sum of each of those times its value.
  // The last is scaled, so that it cannot overflow where the result does not.
  enum Total : uint8_t { greatest, weights, weighted };
  static constexpr float weighted_scale = 0x1p-20F;

  Kind kind = Kind::reduce;
  ir::Shape loops{};  // The outermost first.
  std::vector<Role> roles{};
  std::vector<Formula> terms{};
  std::vector<ir::Combiner> combiners{};
  bool is_exclusive = false;  // Of a scan.
  Formula epilogue{};         // What is stored.
  Place result{};
  std::string label{};
  // A narrow float to which tensor cores may round the factors: a matmul's terms, or attention's and its weights.
  std::optional<DataType> factor_type{};
  std::optional<Place> replaced{};  // Where a scatter keeps what it overwrites.
  // If several groups may share the reduced loops: where the first leaves each total, and how far on the next does.
  std::vector<Place> partials{};
  ir::Dim partials_stride{};

  std::vector<int> loops_with(Role role) const;
  std::vector<int> kept_loops() const;
  // Those of its formulas, then `replaced`, and last the result.
  std::vector<const Place*> places() const;
  // Those that its kernel and its launch can depend on, beside the storages' own.
  std::vector<ir::Dim> dynamic_sizes() const;
  // What it reads, if it only copies that.
  const Place* copied() const;
  std::string_view name() const;
};

// Puts the loops in `order`, drops those of size 1, and merges neighbours that every place walks as one.
void arrange(Step& step, const Order& order);

// The step that combines the partials of a split one, and has its epilogue. It adds nothing to the tape.
Step joining_step(const Step& step, int splits);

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
  enum class Kind : uint8_t { temporary, input, output, constant, partials, overflow };

  // The numbers of two that every plan has. The second is an int32, which a kernel sets if a rounding overflows.
  static constexpr int of_partials = 0;
  static constexpr int of_overflow = 1;

  Kind kind = Kind::temporary;
  ir::Dim bytes = 0;
  int position = 0;                // Of an input or an output.
  std::optional<Constant> data{};  // A constant without any is the result of a step of the set-up.
};

struct Plan {
  std::vector<Storage> storages{{Storage::Kind::partials}, {Storage::Kind::overflow}};
  std::vector<Step> setup{};  // They read only constants, and so run once for a model.
  std::vector<Step> steps{};
  std::vector<Step> undoing{};  // After a run, they put back what its scatters replaced.

  bool may_overflow() const;
  bool is_constant(const Place& place) const;
  bool is_constant(const Formula& formula) const;
};

class PlanBuilder {
 public:
  // Labels the steps that are added from now on, unless they have a label.
  void set_label(std::string_view label) { label_ = label; }

  Place allocate(const ir::TensorType& type, const Order& order) { return add_storage({}, type, order); }
  Place port(Storage::Kind kind, int position, const ir::TensorType& type);
  Place literal(const Constant& data, const ir::TensorType& type);
  const Plan& plan() const { return plan_; }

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

}  // namespace weft::gpu
