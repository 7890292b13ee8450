// A .tflite model that is being written, and its encoding.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/constant.h"
#include "export/emit.h"
#include "formats/tflite/schema.h"
#include "weft/quantization.h"

namespace weft::tflite::emitting {

using Sizes = std::vector<int64_t>;

// An operator's fields: nothing, or one of the schema's structs.
struct Options : wire::FieldsUnion {
  Options() = default;
  template <std::derived_from<flatbuffers::NativeTable> Fields>
  Options(Fields fields) {
    Set(std::move(fields));
  }
};

struct Handle {
  int32_t id = 0;
  DataType type = float32;
  Sizes shape{};
  Quantization quantization{};
  bool varies = false;  // Whether it depends on an input.
};

class ModelBuilder {
 public:
  // What is added from now on is named after this.
  void set_label(std::string_view label) { label_ = label; }

  Handle input(const std::string& name, DataType type, const Sizes& shape, const Quantization& quantization = {});
  Handle constant(const Constant& data, const Sizes& shape, const Quantization& quantization = {});
  // By default, a result of its first input's type has that one's scale too.
  Handle apply(Builtin code, const std::vector<Handle>& inputs, DataType type, const Sizes& shape, Options options = {},
               const std::optional<Quantization>& quantization = {});
  void output(const std::string& name, const Handle& tensor);

  std::vector<std::byte> encode();

 private:
  struct Entry {
    Handle tensor;
    std::string name;
    uint32_t buffer = 0;
  };
  struct Step {
    Builtin code;
    std::vector<int32_t> inputs;
    int32_t output;
    Options options;
  };
  using Binding = std::pair<std::string, int32_t>;

  Handle add_tensor(std::string_view name, DataType type, const Sizes& shape, const Quantization& quantization);
  void protect_shared_memory();

  std::string label_;
  exporter::Names names_;
  std::vector<Entry> entries_;
  std::vector<Step> steps_;
  std::vector<Constant> buffers_;
  std::map<uint64_t, uint32_t> buffer_numbers_;  // By the constant's id.
  size_t buffer_bytes_ = 0;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
};

}  // namespace weft::tflite::emitting
