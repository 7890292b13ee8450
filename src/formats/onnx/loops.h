// Loops as host ops, so that one trace serves any number of steps.
//
// A step gives the next of each carried value, and then its items. The loop gives the last carried values, and then
// each kind of item stacked along a new first axis.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "formats/onnx/network.h"
#include "formats/onnx/tracer.h"
#include "ir/source.h"

namespace weft::onnx {

// One step of a loop. It outlives the trace that made it, so what it holds may come only from its node's attributes.
struct Step {
  const Node* node;
  // From the values that change from step to step, and those that all steps share.
  std::function<std::vector<ir::Value>(Tracer&, ir::Operands varying, ir::Operands shared)> trace;
  int variant = 0;  // If the node has several steps.
};

// The bodies of a model's loops. The runtime compiles each apart, and knows it by its address, so all traces share it.
// Safe to call from any number of threads.
class Bodies {
 public:
  // Its inputs have any shape. They are `varying`, and then those of `shared` that a host op passes.
  std::shared_ptr<const ir::Source> find(const Step& step, ir::Operands varying, ir::Operands shared,
                                         size_t output_count);

  // A constant stays one inside the body, so that it is packed once.
  static bool is_passed(ir::Value shared);

 private:
  // With the types of the operands, and the ids of the constants.
  using Key = std::tuple<const Node*, int, std::vector<int64_t>>;

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const ir::Source>> bodies_;
};

// Unrolled steps fuse with their neighbours, and any writer takes them. Beyond this, compiling them costs too much.
inline constexpr int64_t max_unrolled = 32;

// A step for each position on the first axis of `scanned`. It is given `carried`, and then a row of each of `scanned`.
// No shape may change from step to step. A short scan of fixed length is unrolled.
std::vector<Value> scan(Tracer& tracer, const Step& step, std::vector<Value> carried, ir::Operands scanned,
                        ir::Operands shared);

// Steps while the condition holds, `count` times at most. A step is given its number, the condition and `carried`, and
// gives the next condition first. If there is no step, `no_items` are the stacks.
std::vector<Value> repeat_while(Tracer& tracer, const Step& step, Value count, Value condition, ir::Operands carried,
                                ir::Operands shared, std::vector<OperandDescriptor> no_items);

}  // namespace weft::onnx
