// The ways of quantising a network.
#pragma once

#include <memory>

#include "quantize/network.h"

namespace weft::quantize {

class Method {
 public:
  virtual ~Method() = default;

  virtual bool is_layer(const ir::Node& node) const = 0;
  virtual std::vector<double> errors(const std::vector<const ir::Node*>& layers) = 0;
  // The outputs of the quantised network.
  virtual std::vector<ir::Value> build(const NodeSet& in_float) = 0;
  // Nothing if it has no samples.
  virtual std::vector<Report::Output> output_errors(ir::Operands /*outputs*/) { return {}; }
};

// Both keep references to their arguments.
std::unique_ptr<Method> with_calibration(Network& network, const Options& options);
std::unique_ptr<Method> without_calibration(Network& network, const Options& options);

struct Rounded;

// An embedding is int8 in every mode, by blocks of a row. Only the rows that are read are dequantised.
Rounded round_embedding(const ir::Node& node, int64_t block_size = INT64_MAX);
ir::Value look_up(const ir::Node& node, const Rounded& table, ir::Value indices);

}  // namespace weft::quantize
