// ONNX's tensors, in each of the three places that their data can be: typed fields, raw bytes, or external files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/constant.h"
#include "base/file.h"
#include "weft/error.h"

namespace weft::onnx {

// A model and its data cannot be replaced in one step, so weft gives both the same stamp: a digest of the data, in the
// model's metadata and in a header before the first tensor. Other readers pass over both.
inline constexpr std::string_view stamp_key = "weft.external_data";
inline constexpr std::string_view stamp_opening = "weft external data ";  // The stamp follows it.
inline constexpr size_t data_header_bytes = 4096;

// Where a TensorProto says that its data lies.
struct Extent {
  std::string_view location{};
  size_t offset = 0;
  size_t length = 0;
};

Extent extent_of(std::string_view tensor, size_t default_length);

class ExternalData {
 public:
  struct File {
    std::filesystem::path path;  // Where it was found.
    std::shared_ptr<const FileSnapshot> snapshot;
  };

  // Reads every file that the ModelProto names, even where only a copy of the model would look, so that none is opened
  // later. A file that cannot be had is an error only for a tensor that is read.
  ExternalData(const std::filesystem::path& model_path, std::string_view model);

  const std::shared_ptr<const FileSnapshot>& at(std::string_view location) const;
  // By their names in the model.
  const std::map<std::filesystem::path, File>& files() const { return files_; }

 private:
  std::map<std::filesystem::path, File> files_;
  std::map<std::filesystem::path, Error> failures_;
};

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
