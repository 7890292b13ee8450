// A graph as steps over numbered storages, for all the sizes that its trace allows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/step.h"
#include "base/constant.h"

namespace weft::gpu {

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
