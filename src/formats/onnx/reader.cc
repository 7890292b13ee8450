#include "formats/onnx/reader.h"

#include <map>
#include <unordered_map>

#include "base/error.h"
#include "base/limits.h"
#include "formats/onnx/importers.h"
#include "formats/onnx/parser.h"

namespace weft::onnx {
namespace {

void check_operators(const Outline& outline) {
  std::map<std::string_view, int> missing;
  for (const std::string& type : outline.operators) {
    if (type != "Constant" && find_importer(type) == nullptr) ++missing[type];
  }
  if (missing.empty()) return;
  std::vector<std::string> names;
  names.reserve(missing.size());
  for (const auto& [type, count] : missing) {
    names.push_back(format("{} ({} node{})", quote(type), count, count == 1 ? "" : "s"));
  }
  fail(ErrorKind::unsupported, "found the unsupported operator{} {}; expected only those listed in weft's docs/onnx.md",
       names.size() == 1 ? "" : "s", join(names, ", "));
}

int checked_opset(const Outline& outline) {
  if (!outline.opset) fail(ErrorKind::invalid_file, "the model names no opset, so the file is probably cut short");
  if (*outline.opset < oldest_opset || *outline.opset > newest_opset) {
    fail(ErrorKind::unsupported, "opset {} is not supported; convert the model to one from {} to {}", *outline.opset,
         oldest_opset, newest_opset);
  }
  return static_cast<int>(*outline.opset);
}

// The IR names its own operation and the label in an error. The user knows the node by its ONNX operator instead.
[[noreturn]] void blame(const Node& node, const Error& error) {
  std::string_view cause = error.what();
  const std::string label = format(" {}: ", quote(node.label()));
  const size_t space = cause.find(' ');
  if (space != std::string_view::npos && cause.substr(space).starts_with(label)) {
    cause.remove_prefix(space + label.size());
  }
  fail(error.kind(), "{}: {}", node, cause);
}

class Source final : public ir::Source {
 public:
  Source(std::string origin, std::shared_ptr<const void> owner, std::span<const std::byte> bytes, TensorReader tensors)
      : origin_(std::move(origin)), owner_(std::move(owner)) {
    const Outline outline = parse_outline(bytes);
    check_operators(outline);
    opset_ = checked_opset(outline);
    network_ = parse_network(outline, tensors);
    normalize(network_);
  }

  const std::vector<Port>& inputs() const override { return network_.inputs; }
  const std::vector<Port>& outputs() const override { return network_.outputs; }

  std::vector<Value> trace(ir::Graph& graph) const override {
    return with_context([&] { return origin_; }, [&] { return trace_network(graph); });
  }

 private:
  using Scope = std::unordered_map<std::string_view, Value>;

  std::vector<Value> trace_network(ir::Graph& graph) const {
    Scope scope;
    for (size_t position = 0; position < inputs().size(); ++position) {
      scope[inputs()[position].name] = graph.inputs()[position];
    }
    for (const auto& [name, constant] : network_.constants) {
      graph.set_label(name);
      scope[name] = constant.add_to(graph);
    }
    TapedContents contents;
    for (const Node& node : network_.nodes) {
      graph.set_label(node.label());
      try {
        trace_node(node, graph, contents, scope);
      } catch (const Error& error) {
        blame(node, error);
      }
    }
    std::vector<Value> results;
    for (const Port& port : outputs()) {
      results.push_back(scope.at(port.name));
      if (results.back().type() != port.data_type) {
        fail(ErrorKind::invalid_file, "output {} is declared as {}, but the graph gives {}", quote(port.name), port,
             results.back().tensor_type());
      }
    }
    return results;
  }

  void trace_node(const Node& node, ir::Graph& graph, TapedContents& contents, Scope& scope) const {
    std::vector<Value> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) inputs.push_back(name.empty() ? Value() : scope.at(name));
    Call call(node, inputs, opset_, graph, contents);
    const std::vector<Value> results = (*find_importer(node.type))(call).values;
    call.check_all_was_read();
    for (size_t position = 0; position < node.outputs.size(); ++position) {
      const std::string_view name = node.outputs[position];
      if (name.empty()) continue;
      if (position >= results.size()) {
        fail(ErrorKind::unsupported, "output {} ({}) is not supported", position, quote(name));
      }
      if (results[position].rank() > max_rank) {
        fail(ErrorKind::unsupported, "the result's rank is {}, and the limit is {}", results[position].rank(),
             max_rank);
      }
      scope[name] = contents.condensed(results[position], inputs);
    }
  }

  std::string origin_;
  std::shared_ptr<const void> owner_;  // Of the bytes that hold the network's names.
  int opset_ = 0;
  Network network_;
};

}  // namespace

std::unique_ptr<const ir::Source> read(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  return with_context(
      [&] { return path.string(); },
      [&] { return std::make_unique<const Source>(path.string(), file, file->bytes(), TensorReader(path, file)); });
}

std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin) {
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  return with_context(
      [&] { return origin; },
      [&] { return std::make_unique<const Source>(std::string(origin), copy, *copy, TensorReader({}, nullptr)); });
}

}  // namespace weft::onnx
