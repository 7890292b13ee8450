// Writing a quantised model in integers, for hardware that has no floats. The QDQ form (qdq.h) becomes ops::Quantized
// on int8 images that are nhwc:
//
//   quantize(relu(transpose(conv(transpose(dequantize(x)), dequantize(w), b))))  ->  transpose(conv(transpose(x), w,
//   b))
//
// Dequantisations move forwards and quantisations backwards across whatever only moves elements, until they meet at an
// operator. Then the transposes between two layers meet and cancel.
#pragma once

#include <string>
#include <vector>

#include "export/legalize.h"
#include "export/trace.h"
#include "weft/quantization.h"

namespace weft::exporter {

struct IntegerTarget {
  // The format has ops::Rescale, and weights of int8 may have a zero point. Otherwise every tensor of bytes has a
  // scale.
  bool is_fixed_point = false;
};

// What a caller asks of it, and is told.
struct IntegerExport {
  // Leaves out the quantisation of each float input, and the dequantisation that gives each float output.
  bool has_integer_ports = false;

  struct IntegerPort {
    std::string name;
    DataType type;
    Quantization quantization;
  };
  std::vector<IntegerPort> integer_ports{};
  std::vector<std::string> float_nodes{};  // Of a model that computes in integers elsewhere.
};

// Before `legalize`. A quantisation or dequantisation that is left beside integer operators is an ops::Quantized too.
// Throws if integer ports are asked for, and there can be none.
void use_integers(ir::Graph& graph, Interface& interface, const Target& target, IntegerTarget integers,
                  IntegerExport& request);

}  // namespace weft::exporter
