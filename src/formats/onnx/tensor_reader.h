// ONNX's tensors, in each of the three places that their data can be.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/constant.h"
#include "formats/onnx/external_data.h"

namespace weft::onnx {

// Of an encoded TensorProto.
std::string_view tensor_name(std::string_view message);
bool is_external(std::string_view message);

class TensorReader {
 public:
  // For a model in memory, whose tensors are copied.
  TensorReader() = default;
  TensorReader(const std::filesystem::path& model_path, std::shared_ptr<const FileSnapshot> model)
      : model_(std::move(model)), external_(std::in_place, model_path, model_->text()) {}

  // A TensorProto inside the model, with its name. Data that is stored as it is used stays in its file.
  std::pair<std::string_view, Constant> read(std::string_view message) const;

  std::map<std::filesystem::path, ExternalData::File> external_files() const;

 private:
  Constant read_data(std::string_view message) const;
  Constant in_place(const OperandDescriptor& descriptor, std::string_view bytes) const;
  Constant external(const OperandDescriptor& descriptor, const Extent& extent) const;

  std::shared_ptr<const FileSnapshot> model_;
  std::optional<ExternalData> external_;
};

}  // namespace weft::onnx
