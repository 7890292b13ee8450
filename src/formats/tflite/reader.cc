#include "formats/tflite/reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/paths.h"
#include "formats/tflite/importers/importers.h"
#include "formats/tflite/tracer.h"
#include "ir/source.h"

namespace weft::tflite {
namespace {

// A file's bytes, and what keeps them: one of the two.
struct Storage {
  std::span<const std::byte> bytes;
  std::shared_ptr<const FileSnapshot> file{};
  std::shared_ptr<const Memory> copy{};

  static Storage of(const std::filesystem::path& path) {
    const auto file = std::make_shared<const FileSnapshot>(path);
    return {file->bytes(), file};
  }

  Network network() const {
    return parse(bytes, [&](OperandDescriptor descriptor, std::span<const std::byte> part) {
      return file ? Constant(std::move(descriptor), file, part) : Constant(std::move(descriptor), copy, part);
    });
  }
};

std::string type_of(const Operator& op) {
  return op.type.empty() && op.code != Builtin::CUSTOM ? format("number {}", static_cast<int>(op.code))
                                                       : std::string(op.type);
}

std::vector<std::string> all_unsupported(const Network& network) {
  std::map<std::string, std::string> missing;
  for (const Subgraph& graph : network.subgraphs) {
    for (const Operator& op : graph.operators) {
      if (find_importer(op) != nullptr) continue;
      const std::string type = type_of(op);
      missing[type] = op.code == Builtin::CUSTOM ? format("the custom operator {} is not supported", quote(type))
                      : op.type.empty()          ? format("the operator {} is newer than weft", type)
                                                 : format("the operator {} is not supported", type);
    }
  }
  std::vector<std::string> all;
  for (const auto& [type, finding] : missing) all.push_back(finding);
  all.insert(all.end(), network.unsupported.begin(), network.unsupported.end());
  return all;
}

std::vector<std::string> signature_names(const Network& network) {
  std::vector<std::string> names;
  for (const Signature& signature : network.signatures) {
    if (!signature.name.empty()) names.push_back(signature.name);
  }
  return names;
}

const Signature& find_signature(const Network& network, std::string_view name) {
  const auto found =
      name.empty() ? network.signatures.begin() : std::ranges::find(network.signatures, name, &Signature::name);
  if (found != network.signatures.end()) return *found;
  std::vector<std::string> known = signature_names(network);
  for (std::string& each : known) each = quote(each);
  fail(ErrorKind::invalid_argument, "the model has no signature {}; it has {}", quote(name),
       known.empty() ? "none" : join(known, ", "));
}

std::map<std::string, Quantization> port_quantization(const Network& network, const Signature& signature) {
  const Subgraph& graph = network.subgraphs[signature.subgraph];
  std::map<std::string, Quantization> all;
  const auto add = [&](const std::vector<Port>& ports, const std::vector<int>& tensors) {
    for (size_t position = 0; position < ports.size(); ++position) {
      const Quantization& quantization = graph.tensors[tensors[position]].quantization;
      if (!quantization.scales.empty()) all.emplace(ports[position].name, quantization);
    }
  };
  add(signature.inputs, graph.inputs);
  add(signature.outputs, graph.outputs);
  return all;
}

Survey survey_of(const Network& network, const Signature& chosen) {
  Survey found{.signatures = signature_names(network),
               .inputs = chosen.inputs,
               .outputs = chosen.outputs,
               .quantization = port_quantization(network, chosen),
               .parameters = network.parameters,
               .parameter_bytes = network.parameter_bytes,
               .unsupported = all_unsupported(network)};
  for (const auto& [name, data] : network.variables) {
    const auto& [type, shape] = data.descriptor();
    found.variables.push_back({name, type, std::vector<Dimension>(shape.begin(), shape.end())});
  }
  for (const Subgraph& graph : network.subgraphs) {
    for (const Operator& op : graph.operators) ++found.operators[type_of(op)];
  }
  return found;
}

class Source final : public ir::FileSource {
 public:
  Source(std::string origin, Storage storage, std::string_view signature)
      : origin_(std::move(origin)),
        storage_(std::move(storage)),
        network_(storage_.network()),
        signature_(find_signature(network_, signature)) {
    if (const std::vector<std::string> lacks = all_unsupported(network_); !lacks.empty())
      fail(ErrorKind::unsupported, "{}", join(lacks, "; "));
    for (const Variable& variable : network_.variables) variables_.push_back(variable.first);
  }

  const std::vector<Port>& inputs() const override { return signature_.inputs; }
  const std::vector<Port>& outputs() const override { return signature_.outputs; }
  std::span<const Constant> variables() const override { return variables_; }
  std::string variable_name(size_t number) const override { return network_.variables[number].name; }
  std::map<std::string, Quantization> quantization() const override { return port_quantization(network_, signature_); }
  std::span<const std::byte> bytes() const { return storage_.bytes; }
  Survey survey() const { return survey_of(network_, signature_); }
  bool is_default() const { return &signature_ == &find_signature(network_, {}); }

  std::vector<ir::Value> trace(ir::Graph& graph, ir::Operands given, std::vector<ir::FileNode>* nodes) const override {
    return with_context([&] { return origin_; },
                        [&] {
                          Tracer tracer(network_, graph, given.subspan(inputs().size()), nodes);
                          const std::vector<ir::Value> results =
                              tracer.trace(signature_.subgraph, given.first(inputs().size()));
                          return joined(results, tracer.variables());
                        });
  }

 private:
  std::string origin_;
  Storage storage_;
  Network network_;
  const Signature& signature_;
  std::vector<Constant> variables_;
};

std::unique_ptr<const ir::Source> read_from(Storage storage, const std::string& origin, std::string_view signature) {
  return with_context([&] { return origin; },
                      [&] { return std::make_unique<const Source>(origin, std::move(storage), signature); });
}

}  // namespace

bool is_model(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && wire::RootBufferHasIdentifier(bytes.data());
}

std::unique_ptr<const ir::Source> read(const std::filesystem::path& path, std::string_view signature) {
  return read_from(Storage::of(path), utf8_of(path), signature);
}

std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin,
                                       std::string_view signature) {
  const auto copy = std::make_shared<const Memory>(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), copy->data());
  return read_from({copy->bytes(), nullptr, copy}, std::string(origin), signature);
}

Survey survey(const std::filesystem::path& path, std::string_view signature) {
  const Storage storage = Storage::of(path);
  const auto place = [&] { return utf8_of(path); };
  const Network network = with_context(place, [&] { return storage.network(); });
  return survey_of(network, with_context(place, [&] { return find_signature(network, signature); }));
}

Survey survey(const ir::Source& source) { return dynamic_cast<const Source&>(source).survey(); }

std::span<const std::byte> bytes_of(const ir::Source& source) {
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr ? own->bytes() : std::span<const std::byte>();
}

bool is_default_signature(const ir::Source& source) {
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr && own->is_default();
}

}  // namespace weft::tflite
