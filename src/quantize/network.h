// The float model that is being quantised.
//
// Its nodes never change. What is quantised or measured is built beside them, in the same graph, and a copy of the part
// that is wanted is written or run.
#pragma once

#include <unordered_set>

#include "base/function_ref.h"
#include "export/trace.h"
#include "formats/onnx/writer.h"
#include "quantize/quantize.h"

namespace weft::quantize {

using NodeSet = std::unordered_set<const ir::Node*>;

// A convolution, a gemm or a matmul of float32 data.
bool is_product(const ir::Node& node);
// A gather of rows from a large constant matrix of float32.
bool is_embedding(const ir::Node& node);
// The label, or the operation and a number.
std::string name_of(const ir::Node& node);

class Network {
 public:
  // `source` must outlive this. Throws if it is quantised already.
  Network(const ir::Source& source, const Options& options);

  const std::vector<Port>& inputs() const { return trace_.interface().inputs; }
  const std::vector<std::string>& output_names() const { return trace_.interface().outputs; }
  const std::vector<ir::Value>& outputs() { return trace_.graph().outputs(); }
  const std::vector<const ir::Node*>& nodes() const { return nodes_; }

  // Gives the outputs of a second network. `replace` sees each node with its new operands, and gives its new results.
  using Replace = FunctionRef<std::vector<ir::Value>(const ir::Node&, const std::vector<ir::Value>& operands)>;
  std::vector<ir::Value> rebuild(Replace replace);

  onnx::Encoded encode(ir::Operands results, std::vector<std::string> names, const onnx::EncodingOptions& options);

  // Computes `probes`, which are float32, for each sample.
  void run(ir::Operands probes, std::span<const Sample> samples, std::string_view stage,
           FunctionRef<void(size_t probe, std::span<const float>)> observe);

 private:
  const Options& options_;
  exporter::Stateless source_;
  exporter::Trace trace_;
  std::vector<const ir::Node*> nodes_;
};

// The node's results on other operands.
std::vector<ir::Value> reapply(const ir::Node& node, std::vector<ir::Value> operands);

}  // namespace weft::quantize
