#include "formats/tosa/reader.h"

#include <unordered_set>

#include "base/budget.h"
#include "base/error.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/tracer.h"
#include "formats/tosa/validation.h"
#include "ir/source.h"

namespace weft::tosa {
namespace {

// A file's bytes, and what keeps them: one of the two.
struct Storage {
  std::span<const std::byte> bytes;
  std::shared_ptr<const FileSnapshot> file{};
  Memory copy{};
};

Network valid_network(const File& file) {
  Verdict verdict = judge(file, Target::all());
  with_context([&] { return format("TOSA {}", file.version); }, [&] { refuse(verdict.problems); });
  check_limit(&Limits::nesting, verdict.network.bodies.front().nesting);
  return std::move(verdict.network);
}

class Source final : public ir::FileSource {
 public:
  Source(std::string origin, Storage storage, const LoadOptions& options)
      : origin_(std::move(origin)),
        storage_(std::move(storage)),
        file_(parse(storage_.bytes, options.limits)),
        network_(valid_network(file_)),
        tracer_(network_, options.custom_operators, [&](const Symbol& constant) { return data_of(constant); }),
        takes_(entry().inputs) {
    for (const Symbol* input : takes_) inputs_.push_back(port_of(*input));
    // Outputs go by name, so one that is listed twice is given once.
    std::unordered_set<const Symbol*> listed;
    for (const Symbol* output : entry().outputs) {
      if (!listed.insert(output).second) continue;
      gives_.push_back(output);
      outputs_.push_back(port_of(*output));
    }
    for (const Symbol* variable : network_.variables) {
      takes_.push_back(variable);
      gives_.push_back(variable);
      variables_.push_back(data_of(*variable));
    }
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::span<const Constant> variables() const override { return variables_; }
  std::string variable_name(size_t number) const override { return std::string(network_.variables[number]->name); }
  const Network& network() const { return network_; }
  std::span<const std::byte> bytes() const { return storage_.bytes; }

  std::vector<ir::Value> trace(ir::Graph& graph, ir::Operands given, std::vector<ir::FileNode>* nodes) const override {
    return with_context([&] { return origin_; },
                        [&] { return tracer_.trace(entry(), takes_, gives_, graph, given, nodes); });
  }

 private:
  const Body& entry() const { return network_.bodies.front(); }

  // A variable without data starts as zeros.
  Constant data_of(const Symbol& symbol) const {
    const OperandDescriptor descriptor{data_type(symbol.type), symbol.shape};
    if (symbol.data.empty()) return {descriptor, Memory(descriptor.byte_length())};
    if (symbol.type == DType::int48)
      return Constant::generate(descriptor, [&](int64_t at) { return symbol.element(at); });
    const std::span<const std::byte> data = symbol.data.first(descriptor.byte_length());
    return storage_.file ? Constant(descriptor, storage_.file, data) : Constant::copy_of(descriptor, data);
  }

  std::string origin_;
  Storage storage_;
  File file_;
  Network network_;
  Tracer tracer_;
  Symbols takes_;
  Symbols gives_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Constant> variables_;
};

std::unique_ptr<const ir::Source> read_from(Storage storage, const std::string& origin, const LoadOptions& options) {
  return with_context([&] { return origin; },
                      [&] { return std::make_unique<const Source>(origin, std::move(storage), options); });
}

}  // namespace

std::unique_ptr<const ir::Source> read(const std::filesystem::path& path, const LoadOptions& options) {
  const auto file = std::make_shared<const FileSnapshot>(path);
  return read_from({file->bytes(), file}, path.string(), options);
}

std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin,
                                       const LoadOptions& options) {
  Memory copy(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), copy.data());
  return read_from({copy.bytes(), nullptr, std::move(copy)}, std::string(origin), options);
}

const Network* network_of(const ir::Source& source) {
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr ? &own->network() : nullptr;
}

std::span<const std::byte> bytes_of(const ir::Source& source) {
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr ? own->bytes() : std::span<const std::byte>();
}

}  // namespace weft::tosa
