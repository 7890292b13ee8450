// ONNX's tensors, in each of the three places that their data can be.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "base/constant.h"

namespace weft::onnx {

// Of an encoded TensorProto.
std::string_view tensor_name(std::string_view message);
bool is_external(std::string_view message);

class TensorReader {
 public:
  // For a model in memory, `model` is null and tensors are copied.
  TensorReader(std::filesystem::path model_path, std::shared_ptr<const MappedFile> model)
      : model_path_(std::move(model_path)), model_(std::move(model)) {}

  // A TensorProto inside the model, with its name. Data that is stored as it is used stays in its file.
  std::pair<std::string_view, Constant> read(std::string_view message);

  // Those that have been read from, by their paths from the model's folder.
  const std::map<std::filesystem::path, std::shared_ptr<const MappedFile>>& external_files() const {
    return external_files_;
  }

 private:
  Constant read_data(std::string_view message);
  Constant in_place(const OperandDescriptor& descriptor, std::string_view bytes) const;
  Constant external(const OperandDescriptor& descriptor, std::string_view message);
  std::shared_ptr<const MappedFile> open(std::string_view location);

  std::filesystem::path model_path_;
  std::shared_ptr<const MappedFile> model_;
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> external_files_;
};

}  // namespace weft::onnx
