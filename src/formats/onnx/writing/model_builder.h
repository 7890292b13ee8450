// An ONNX graph that is being written, and its encoding.
#pragma once

#include <protozero/pbf_writer.hpp>

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/variant.h"
#include "export/emit.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/writer.h"

namespace weft::onnx {

using MessageWriter = protozero::pbf_writer;

// As a ValueInfoProto. It must have a shape.
void add_port(MessageWriter& parent, uint32_t field, const Port& port);

// Puts each tensor's data in the model or beside it.
class TensorWriter {
 public:
  // `total_bytes` is how large the model would be with all its tensors inside.
  TensorWriter(const EncodingOptions& options, size_t total_bytes)
      : location_(options.external_location), is_inline_(total_bytes <= options.inline_limit) {}

  // Runtimes read shapes and axes while they load, and only from the model itself. So these always stay in it.
  static bool is_small(const Constant& data) { return data.bytes().size() <= 1024; }

  // As a TensorProto.
  void add(MessageWriter& parent, uint32_t field, std::string_view name, const Constant& data);

  bool is_inline() const { return is_inline_; }
  const std::vector<ExternalTensor>& external() const { return external_; }

 private:
  std::string location_;
  bool is_inline_;
  std::vector<ExternalTensor> external_;
  size_t next_offset_ = data_header_bytes;
};

// By default, an optional input that is left out.
struct Tensor {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
};

// A graph inside a node. It may read the tensors of those around it.
struct Subgraph {
  size_t id = 0;
};

struct NodeAttribute {
  std::string_view name;
  Variant<int64_t, double, std::string_view, std::vector<int64_t>, Subgraph> value;
};

class ModelBuilder {
 public:
  // No other tensor is given one of the interface's names.
  explicit ModelBuilder(const exporter::Interface& interface);

  // What is added from now on is named after this.
  void set_label(std::string_view label) { label_ = label; }

  // These two decide the opset. What is written means the same at 20 and 21, but for the types and blocks that 21 adds.
  void note_quantization_to_int8() { quantizes_to_int8_ = true; }
  void require_opset_21() { needs_opset_21_ = true; }

  Tensor input(const Port& port);
  Tensor size_input(std::string& name);
  Tensor constant(const Constant& data);
  // One that is shared with no equal constant.
  Tensor own_constant(const Constant& data);
  Tensor node(std::string_view type, std::vector<Tensor> inputs, std::vector<NodeAttribute> attributes = {});
  std::vector<Tensor> node(size_t output_count, std::string_view type, std::vector<Tensor> inputs,
                           std::vector<NodeAttribute> attributes);
  // It has the nodes that `write` adds. That is given its inputs, and gives its outputs.
  Subgraph subgraph(std::span<const OperandDescriptor> inputs, std::span<const OperandDescriptor> outputs,
                    FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)> write);
  void output(Tensor tensor, const Port& port);

  Encoded encode(const EncodingOptions& options) const;

 private:
  struct Step {
    std::string_view type;
    std::string name;
    std::vector<Tensor> inputs;
    std::vector<NodeAttribute> attributes;
    std::vector<Tensor> outputs;
  };
  struct Body {
    std::string name;
    std::vector<Port> inputs{};
    std::vector<Port> outputs{};
    std::vector<Step> steps{};
  };

  void encode(MessageWriter& graph, const Body& body) const;
  void encode(MessageWriter& node, const NodeAttribute& attribute) const;

  Tensor add_tensor(std::string name, bool may_be_renamed);
  std::string name_of(Tensor tensor) const { return tensor ? tensor_names_[tensor.id] : ""; }

  bool quantizes_to_int8_ = false;
  bool needs_opset_21_ = false;
  std::string label_;
  exporter::Names names_;
  std::vector<std::string> tensor_names_;
  std::vector<bool> may_be_renamed_;
  Body body_{"main"};  // The graph that is being written.
  std::vector<Body> subgraphs_;
  // All are the main graph's.
  std::vector<std::pair<Tensor, Constant>> constants_;
  std::map<std::string, Tensor> known_constants_;  // By type, shape, and bytes or else id.
};

}  // namespace weft::onnx
