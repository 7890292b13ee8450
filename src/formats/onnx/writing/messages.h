// Encoding the ports and tensors of a graph.
#pragma once

#include <protozero/pbf_writer.hpp>

#include <string_view>
#include <vector>

#include "formats/onnx/external_data.h"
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

}  // namespace weft::onnx
