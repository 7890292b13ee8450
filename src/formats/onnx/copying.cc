// Writing a model that was read from ONNX, by copying its messages.
#include <map>

#include "base/budget.h"
#include "base/error.h"
#include "export/folding.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/writer.h"
#include "formats/onnx/writing/model_builder.h"
#include "ir/build.h"

namespace weft::onnx {
namespace {

using exporter::SettledInput;

Constant constant_of(const SettledInput& input) {
  ir::Shape shape;
  for (const Dimension& size : *input.port.shape) shape.emplace_back(*size.size);
  ir::Graph graph;
  return exporter::fold(fill(graph, *input.value, shape));
}

class Copier {
 public:
  Copier(const Original& original, std::span<const SettledInput> inputs, TensorWriter& writer)
      : reader_(original.tensors),
        writer_(writer),
        lists_constants_(field<int64_t>(original.model, tag::model::ir_version) < 4) {
    for (const SettledInput& input : inputs) {
      if (input.is_fixed) fixed_inputs_.emplace(input.port.name, &input);
    }
  }

  std::string copy(std::string_view message, MessageKind kind, int depth = 0) {
    // The parser has not looked into a function that nothing calls.
    check_limit(&Limits::nesting, depth);
    std::string bytes;
    MessageWriter out(bytes);
    for (Fields fields(message); fields.next();) {
      const Nesting* nesting = find_nesting(kind, fields.number());
      std::string_view inner;
      if (kind == MessageKind::main_graph && fields.read(tag::graph::input, inner)) {
        add_input(out, inner);
      } else if (kind == MessageKind::model && fields.read(tag::model::metadata, inner)) {
        // The stamp is that of the old file of data.
        if (field<std::string_view>(inner, tag::entry::key) == stamp_key) continue;
        out.add_message(tag::model::metadata, inner.data(), inner.size());
      } else if (nesting == nullptr || !fields.read(nesting->field, inner)) {
        bytes += fields.encoded();
      } else if (nesting->inner == MessageKind::tensor) {
        add_tensor(out, nesting->field, inner);
      } else {
        out.add_message(nesting->field,
                        copy(inner, nesting->inner, depth + (nesting->inner == MessageKind::graph ? 1 : 0)));
      }
    }
    return bytes;
  }

 private:
  void add_tensor(MessageWriter& out, uint32_t field, std::string_view tensor) {
    if (!is_external(tensor)) return out.add_message(field, tensor.data(), tensor.size());
    const auto [name, data] = reader_.read(tensor);
    writer_.add(out, field, name, data);
  }

  void add_input(MessageWriter& graph, std::string_view declared) {
    const auto name = field<std::string_view>(declared, tag::value_info::name);
    const auto found = fixed_inputs_.find(name);
    if (found == fixed_inputs_.end()) return graph.add_message(tag::graph::input, declared.data(), declared.size());
    const SettledInput* input = found->second;
    if (input->value) writer_.add(graph, tag::graph::initializer, name, constant_of(*input));
    if (!input->value || lists_constants_) add_port(graph, tag::graph::input, input->port);
  }

  const TensorReader& reader_;
  std::map<std::string_view, const SettledInput*> fixed_inputs_;
  TensorWriter& writer_;
  bool lists_constants_;  // Among the inputs, as IR versions before 4 must.
};

}  // namespace

Encoded copy(const Original& original, std::span<const SettledInput> inputs, const EncodingOptions& options) {
  const auto copy_for = [&](size_t total_bytes) {
    TensorWriter writer(options, total_bytes);
    std::string model =
        refusing_damage([&] { return Copier(original, inputs, writer).copy(original.model, MessageKind::model); });
    return Encoded{std::move(model), writer.external()};
  };
  // The size of the external data is known only after a first copy, which leaves it all outside.
  Encoded encoded = copy_for(SIZE_MAX);
  size_t total = encoded.model.size();
  for (const ExternalTensor& tensor : encoded.external) total += tensor.data.bytes().size();
  if (!encoded.external.empty() && total <= options.inline_limit) encoded = copy_for(total);
  return encoded;
}

}  // namespace weft::onnx
