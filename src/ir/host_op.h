// What no backend runs: control flow, sorting, custom operators, and anything whose sizes depend on data.
//
// A host op is a function over dense tensors in the host's memory. The runtime cuts a trace into stages around its
// host ops, and gives a backend only what lies between them. So a reader adds host ops itself, and no operator lowers
// to one. A host op must give the same results each time, for a run may start over.
#pragma once

#include <span>
#include <vector>

#include "base/host_tensor.h"
#include "ir/graph.h"

namespace weft::ir {

class Source;

struct SharedPort {
  size_t input = 0;
  size_t output = 0;
};

// One run of a host op.
class Invocation {
 public:
  virtual ~Invocation() = default;

  // An absent operand has no descriptor.
  virtual std::span<const TensorView> operands() const = 0;
  // Sized as `infer` said, but not cleared. A host op without `infer` sizes the list and each tensor itself.
  virtual std::vector<HostTensor>& results() = 0;
  // What this node left in this caller's last run, unless that failed. Lists go here, so that a run allocates nothing.
  virtual Workspace& workspace() = 0;

  // Runs another network on the same backend, and sizes `outputs` to fit. They must not be among `inputs`.
  // `body` is compiled when it first runs, and must live as long as the host op.
  void run(const Source& body, std::span<const TensorView> inputs, std::vector<HostTensor>& outputs) {
    run_in_place(body, inputs, outputs, {});
  }
  // The same, but a `shared` output with the type and shape of its input is written over that, and not into `outputs`.
  // Where the body scatters, only the changes are written.
  virtual void run_in_place(const Source& body, std::span<const TensorView> inputs, std::vector<HostTensor>& outputs,
                            std::span<const SharedPort> shared) = 0;
  // How many bodies the whole run has entered, which Limits::loop_steps bounds.
  virtual uint64_t& steps() = 0;
};

// Answers a trace's questions about data by running what has been traced so far. Each answer is a parameter of the
// tape, which later runs measure again.
class Oracle {
 public:
  virtual ~Oracle() = default;

  // The elements, in row-major order; their number is forced. A float gives the bits that Real::from_bits takes.
  virtual std::vector<Dim> observe(Value value) = 0;
  // For Graph::add: the results of the host op without `infer` that is about to become node `id`.
  virtual std::vector<TensorType> discover(int id, const Operation& host_op, Operands operands) = 0;

  // Whether the trace is made to be run, and so may have any host op. A file can hold few of them.
  virtual bool is_for_run() const { return false; }
  // Whether the backend has a kernel for this operator, and will not lower it.
  virtual bool runs_whole(const Node& /*node*/) const { return false; }

  // A reader holds each value for as long as it may add nodes that read it. What is computed for an answer is kept only
  // if it is held, or read by what is, and must otherwise be computed again.
  virtual void hold(Value /*value*/) {}
  virtual void release(Value /*value*/) {}
};

// The definition of a host op `Op`, which has the method `void run(Invocation&)`, and if it can,
// `std::vector<TensorType> infer(Operands)`. For the writers, which have no counterpart of most host ops, it may also
// have `std::vector<Value> lower(Operands)`.
template <class Op>
constexpr Definition define_host_op(std::string_view name) {
  Definition definition{name, nullptr, nullptr, [](const void*) { return std::string(); },
                        [](const void* op, Invocation& invocation) { static_cast<const Op*>(op)->run(invocation); }};
  if constexpr (requires { &Op::infer; }) {
    definition.infer = [](const void* op, Operands operands) { return static_cast<const Op*>(op)->infer(operands); };
  }
  if constexpr (requires { &Op::lower; }) {
    definition.lower = [](const void* op, Operands operands) { return static_cast<const Op*>(op)->lower(operands); };
  }
  return definition;
}

}  // namespace weft::ir
