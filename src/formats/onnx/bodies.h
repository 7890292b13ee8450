// The bodies of a model's loops. The runtime compiles each apart, and knows it by its address, so all traces share it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "formats/onnx/network.h"
#include "ir/source.h"

namespace weft::onnx {

class Tracer;

// One step of a loop. It outlives the trace that made it, so what it holds may come only from its node's attributes.
struct Step {
  const Node* node;
  // From the values that change from step to step, and those that all steps share.
  std::function<std::vector<ir::Value>(Tracer&, ir::Operands varying, ir::Operands shared)> trace;
  int variant = 0;  // If the node has several steps.
};

// Safe to call from any number of threads.
class Bodies {
 public:
  // Its inputs have any shape. They are `varying`, and then those of `shared` that a host op passes.
  const ir::Source& find(const Step& step, ir::Operands varying, ir::Operands shared, size_t output_count);

  // A constant stays one inside the body, so that it is packed once.
  static bool is_passed(ir::Value shared);

 private:
  // With the types of the operands, and the ids of the constants.
  using Key = std::tuple<const Node*, int, std::vector<int64_t>>;

  std::mutex mutex_;
  std::map<Key, std::unique_ptr<const ir::Source>> bodies_;
};

}  // namespace weft::onnx
