// An ONNX graph that is being written, and its encoding.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/onnx/writer.h"
#include "formats/writing/output.h"

namespace weft::onnx {

// By default, an optional input that is left out.
struct Tensor {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
};

struct Setting {
  std::string_view name;
  std::variant<int64_t, double, std::string_view, std::vector<int64_t>> value;
};

// TensorProto.DataType
int64_t type_code(DataType type);

class Draft {
 public:
  // No other tensor is given one of the interface's names.
  explicit Draft(const writing::Interface& interface);

  // What is added from now on is named after this.
  void set_label(std::string_view label) { label_ = label; }

  Tensor input(const Port& port);
  Tensor size_input(std::string& name);
  Tensor constant(const Constant& data);
  Tensor node(std::string_view type, std::vector<Tensor> inputs, std::vector<Setting> settings = {});
  void output(Tensor tensor, const Port& port);

  Encoded encode(const EncodingOptions& options) const;

 private:
  struct Step {
    std::string_view type;
    std::string name;
    std::vector<Tensor> inputs;
    std::vector<Setting> settings;
    Tensor output;
  };

  Tensor add_tensor(std::string name, bool may_be_renamed);
  std::string name_of(Tensor tensor) const { return tensor ? tensor_names_[tensor.id] : ""; }

  std::string label_;
  writing::Names names_;
  std::vector<std::string> tensor_names_;
  std::vector<bool> may_be_renamed_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Step> steps_;
  std::vector<std::pair<Tensor, Constant>> constants_;
  std::map<std::string, Tensor> small_constants_;  // By type, shape and bytes.
};

}  // namespace weft::onnx
