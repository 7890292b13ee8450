#include "formats/onnx/reader.h"

#include <algorithm>
#include <array>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/error.h"
#include "base/paths.h"
#include "formats/onnx/importers.h"
#include "formats/onnx/made_up_answers.h"
#include "formats/onnx/network.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/protobuf.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/sequence.h"
#include "formats/onnx/tracer.h"
#include "ir/build.h"
#include "ir/tape.h"

namespace weft::onnx {
namespace {

// Gives the outputs' types, if it reaches them all.
std::vector<DataType> check_support_at(int64_t dynamic_size, const Network& network,
                                       std::vector<std::string>& findings) {
  ir::Tape tape(ir::Tape::Mode::provisional);
  MadeUpAnswers oracle(tape);
  ir::Graph graph;
  graph.set_oracle(&oracle);
  std::vector<Value> inputs;
  for (const Port& port : network.inputs) {
    Value& input = inputs.emplace_back();
    if (!port.shape) continue;  // A made-up rank could make up faults.
    Shape shape;
    for (const Dimension& each : *port.shape)
      shape.push_back(each.size ? Dim(*each.size) : tape.parameter(dynamic_size));
    input = graph.add_input({port.data_type, std::move(shape)});
  }
  Tracer tracer(graph);
  tracer.set_entropy(fill(graph, Scalar::from_integer(uint64, 0), {2}));
  tracer.check_support_into(findings);
  std::vector<DataType> types;
  for (const Value output : tracer.explore(network, inputs).value_or(std::vector<Value>()))
    types.push_back(output.type());
  return types;
}

// For dynamic sizes. 1 broadcasts with anything, and 256 leaves room for a window, as over a stretch of sound.
constexpr std::array<int64_t, 2> guessed_sizes{1, 256};

// People add such outputs to see inner tensors.
void find_output_types(const std::vector<std::string>& untyped, Network& network) {
  for (const int64_t size : guessed_sizes) {
    std::vector<std::string> findings;
    const std::vector<DataType> types =
        untyped.empty() ? std::vector<DataType>() : check_support_at(size, network, findings);
    for (size_t position = 0; position < types.size(); ++position) {
      Port& output = network.outputs[position];
      if (std::ranges::count(untyped, output.name) > 0) output.data_type = types[position];
    }
    if (!types.empty()) return;
  }
}

// Finds the attributes, modes and types that importers refuse, with no sizes or data to go by. Adds a message
// for each such node, in every branch, to what the parser has found.
void check_support(const Network& network, std::vector<std::string>& findings) {
  for (const int64_t dynamic_size : guessed_sizes) check_support_at(dynamic_size, network, findings);
}

// "Det" (2 nodes)
std::vector<std::string> missing_operators(const ParsedModel& model) {
  std::vector<std::string> names;
  for (const auto& [type, count] : model.operators) {
    if (type == "Constant" || find_importer(type) != nullptr) continue;
    names.push_back(format("{} ({} node{})", quote(type), count, count == 1 ? "" : "s"));
  }
  return names;
}

constexpr std::string_view optimized_file =
    "ONNX Runtime has optimised this file for one processor or provider. Use the original, or save it again from the "
    "CPU's provider at the level ORT_ENABLE_EXTENDED";

bool is_optimized_for_processor(const ParsedModel& model) {
  return std::ranges::any_of(model.operators, [](const auto& entry) {
    const std::string& type = entry.first;
    return type.starts_with("com.microsoft.nchwc.") || type.starts_with("com.ms.internal.") ||
           type.starts_with("com.microsoft.Nhwc") || type == "com.microsoft.EPContext";
  });
}

void check_supported(const ParsedModel& model) {
  if (const std::vector<std::string> names = missing_operators(model); !names.empty()) {
    fail(ErrorKind::unsupported, "found the unsupported operator{} {}; {}", names.size() == 1 ? "" : "s",
         join(names, ", "),
         is_optimized_for_processor(model) ? optimized_file : "expected only those listed in weft's docs/onnx.md");
  }
  if (!model.unsupported.empty()) fail(ErrorKind::unsupported, "{}", model.unsupported[0]);
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Source final : public ir::FileSource {
 public:
  Source(std::string origin, Original original, std::span<const CustomOperator> custom_operators)
      : origin_(std::move(origin)), original_(std::move(original)) {
    ParsedModel model = parse(original_, custom_operators);
    check_supported(model);
    network_ = std::move(model.network);
    optional_inputs_ = std::move(model.optional_inputs);
    find_output_types(model.untyped_outputs, network_);
    const auto is_random = [](const auto& entry) { return onnx::draws_random_numbers(entry.first); };
    is_random_ = std::ranges::any_of(model.operators, is_random);
  }

  Source(const Source& whole, std::span<const size_t> optional_inputs, std::span<const size_t> outputs)
      : Source(whole) {
    network_.outputs.clear();
    for (const size_t position : outputs) network_.outputs.push_back(whole.outputs()[position]);
    for (const size_t position : optional_inputs) {
      const Port& input = network_.inputs.emplace_back(whole.optional_inputs_[position]);
      std::erase_if(network_.constants, [&](const auto& constant) { return constant.first == input.name; });
    }
    optional_inputs_.clear();
    normalize(network_, Scoping::closed);
  }

  const std::vector<Port>& inputs() const override { return network_.inputs; }
  const std::vector<Port>& outputs() const override { return network_.outputs; }
  bool draws_random_numbers() const override { return is_random_; }
  const Original& original() const { return original_; }
  const std::vector<Port>& optional_inputs() const { return optional_inputs_; }

  std::vector<Value> trace(ir::Graph& graph, ir::Operands given, std::vector<ir::FileNode>* nodes) const override {
    return with_context([&] { return origin_; }, [&] { return trace_network(graph, given, nodes); });
  }

 private:
  std::vector<Value> trace_network(ir::Graph& graph, ir::Operands given, std::vector<ir::FileNode>* nodes) const {
    Tracer tracer(graph);
    if (is_random_) tracer.set_entropy(given.back());
    tracer.list_into(nodes);
    std::vector<Value> results = tracer.trace(network_, given.first(inputs().size()));
    for (size_t position = 0; position < results.size(); ++position) {
      const Port& port = outputs()[position];
      const Value result = results[position];
      if (is_sequence(result) || result.type() != port.data_type) {
        fail(ErrorKind::invalid_file, "output {} is declared as {}, but the graph gives {}", quote(port.name), port,
             is_sequence(result) ? "a sequence" : to_string(result.tensor_type()));
      }
    }
    return results;
  }

  std::string origin_;
  Original original_;
  Network network_;
  std::vector<Port> optional_inputs_;
  bool is_random_ = false;
};

std::unique_ptr<const ir::Source> read_from(Original original, const std::string& origin,
                                            std::span<const CustomOperator> custom_operators) {
  return with_context([&] { return origin; },
                      [&] { return std::make_unique<const Source>(origin, std::move(original), custom_operators); });
}

}  // namespace

Original open_original(const std::filesystem::path& path) {
  const auto file = std::make_shared<const FileSnapshot>(path);
  return {file, file->text(), TensorReader(path, file)};
}

std::unique_ptr<const ir::Source> read(const std::filesystem::path& path,
                                       std::span<const CustomOperator> custom_operators) {
  return read_from(open_original(path), utf8_of(path), custom_operators);
}

std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin,
                                       std::span<const CustomOperator> custom_operators) {
  const auto copy = std::make_shared<const std::string>(as_text(bytes));
  return read_from({copy, *copy, TensorReader()}, std::string(origin), custom_operators);
}

const Original* original_of(const ir::Source& source) {
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr ? &own->original() : nullptr;
}

const std::vector<Port>& optional_inputs_of(const ir::Source& source) {
  static const std::vector<Port> none;
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr ? own->optional_inputs() : none;
}

Metadata metadata_of(const ir::Source& source) {
  const auto text = [](std::string_view message, uint32_t tag) {
    return std::string(field<std::string_view>(message, tag));
  };
  const Original* original = original_of(source);
  const std::string_view file = original != nullptr ? original->model : "";
  return refusing_damage([&] {
    const auto graph = field<std::string_view>(file, tag::model::graph);
    Metadata metadata{text(file, tag::model::producer_name), text(file, tag::model::domain),
                      text(file, tag::model::doc_string), text(graph, tag::graph::name),
                      text(graph, tag::graph::doc_string)};
    if (const auto version = field<int64_t>(file, tag::model::version, INT64_MAX); version != INT64_MAX)
      metadata.version = version;
    for (const std::string_view entry : messages(file, tag::model::metadata))
      metadata.properties[text(entry, tag::entry::key)] = text(entry, tag::entry::value);
    return metadata;
  });
}

std::unique_ptr<const ir::Source> select(const ir::Source& source, std::span<const size_t> optional_inputs,
                                         std::span<const size_t> outputs) {
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr ? std::make_unique<const Source>(*own, optional_inputs, outputs) : nullptr;
}

std::vector<std::string> check(const Original& original, std::string_view origin) {
  const ParsedModel model = with_context([&] { return origin; }, [&] { return parse(original); });
  std::vector<std::string> findings;
  if (is_optimized_for_processor(model)) findings.emplace_back(optimized_file);
  for (const std::string& name : missing_operators(model))
    findings.push_back(format("the operator {} is not supported", name));
  std::ranges::copy(model.unsupported, std::back_inserter(findings));
  check_support(model.network, findings);
  // A function's faults come again with each call.
  std::unordered_set<std::string> seen;
  std::erase_if(findings, [&](const std::string& finding) { return !seen.insert(finding).second; });
  return findings;
}

}  // namespace weft::onnx
