// A model that ONNX Runtime has loaded.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/onnxruntime/provider.h"
#include "formats/onnx/writer.h"

namespace weft::onnxruntime {

// A tensor of the runtime's over the caller's memory.
Owned wrap(const Api& api, const OperandDescriptor& descriptor, const void* data);

// Any number of threads may run it at once.
class Session {
 public:
  Session(const Api& api, const Provider& provider, int threads, const onnx::Encoded& model);

  // The nodes that the provider declined, as `Where "mask"`.
  std::vector<std::string> nodes_on_cpu() const;

  void run(std::span<const char* const> input_names, std::span<const Handle> inputs,
           std::span<const char* const> output_names, std::span<Handle> outputs) const;

 private:
  const Api& api_;
  bool has_device_;
  Owned session_;
};

}  // namespace weft::onnxruntime
