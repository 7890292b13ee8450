// Branches, loops and callbacks. A body is an ir::Source, which is compiled when it first runs.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/host_op.h"
#include "ir/source.h"

namespace weft::ops::host {

// The types of results that are known before the run.
struct KnownResults {
  std::vector<ir::TensorType> results{};

  std::vector<ir::TensorType> infer(ir::Operands) const { return results; }
};

// Its operands are the condition, and then the inputs of either body.
struct Branches {
  std::shared_ptr<const ir::Source> then_body{};
  std::shared_ptr<const ir::Source> else_body{};

  void run(ir::Invocation& call) const;
};

// Both bodies give the same types.
struct If : KnownResults, Branches {
  static const ir::Definition definition;
};
// They may not, and so its results' sizes depend on data.
struct OpenIf : Branches {
  static const ir::Definition definition;
};

// A function of the program's own.
struct Custom : KnownResults {
  static const ir::Definition definition;
  std::string domain{};
  std::string name{};
  std::function<void(ir::Invocation&)> run{};
};

// The loop behind While, Scan and CountedLoop:
//
//   for (i = 0; the loop goes on; ++i)  carried..., items[i]... = body(carried..., scanned[i]..., shared...)
//
// Its operands are in the order of the body's inputs. Its results are the last carried values, and then each kind of
// item, stacked along a new first axis.
struct Loop {
  // What a step has done to a carried value.
  enum class Change : uint8_t {
    replaced,
    appended,   // Its output is only the new rows, with another rank.
    scattered,  // After this or `appended`, the next step may write over it.
  };
  struct EmptyStacks {
    std::vector<OperandDescriptor> stacks{};
    bool is_foreseen = false;  // Or else some sizes are only as declared.
  };
  // An int64 limit and a bool come before the operands. The body gets `i` in place of the limit. The loop ends at the
  // limit, or when the bool is false. The body's last output is each carried value's Change, or is empty if all are
  // replaced.
  struct Counting {
    bool may_stop = false;  // If so, the body's first output is the next value of the bool.
    size_t stacks = 0;
    // Those of a loop that takes no step, from its operands, of which only some are given with their data.
    std::function<EmptyStacks(std::span<const TensorView>)> empty_stacks{};
  };

  std::shared_ptr<const ir::Source> body{};
  size_t carried = 0;
  // With any of these, it takes a step for each position on their first axis.
  size_t scanned = 0;
  // If set, it runs before each step, on the body's inputs. It gives whether to go on, and then may give new values for
  // the last carried ones.
  std::shared_ptr<const ir::Source> condition{};
  std::optional<Counting> counting{};

  void run(ir::Invocation& call) const;
};

// In these two, nothing changes its shape from step to step.
struct While : KnownResults, Loop {
  static const ir::Definition definition;
};
struct Scan : KnownResults, Loop {
  static const ir::Definition definition;
};
// Its carried values may, and so its results' sizes depend on data.
struct CountedLoop : Loop {
  static const ir::Definition definition;
};

// Throws unless a loop can scan or stack this type.
void check_whole_bytes(DataType type);

}  // namespace weft::ops::host
