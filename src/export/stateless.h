// A model whose caller keeps its variables, for a format that has none.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/source.h"

namespace weft::exporter {

// After the model's own ports, each variable "v" is an input "v" and an output "v.next". Last comes an output "v.first"
// for each that does not start as zeros.
class Stateless final : public ir::Source {
 public:
  // `source` must outlive this. There is a name for each of its variables.
  Stateless(const ir::Source& source, std::span<const std::string_view> names);

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::vector<ir::Value> trace(ir::Graph& graph) const override;

 private:
  const ir::Source& source_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Constant> first_values_;
};

}  // namespace weft::exporter
