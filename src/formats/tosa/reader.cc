#include "formats/tosa/reader.h"

#include <map>
#include <mutex>
#include <unordered_set>

#include "base/budget.h"
#include "base/error.h"
#include "base/paths.h"
#include "formats/tosa/document.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/tracer.h"
#include "formats/tosa/validation.h"
#include "ir/build.h"
#include "ir/source.h"

namespace weft::tosa {
namespace {

// A file's bytes, and what keeps them: one of the two.
struct Storage {
  std::span<const std::byte> bytes;
  std::shared_ptr<const FileSnapshot> file{};
  Memory copy{};
};

Network valid_network(const Document& document, int64_t batch) {
  Verdict verdict = document.judge(Target::all(), batch);
  with_context([&] { return format("TOSA {}", document.file().version); }, [&] { refuse(verdict.problems); });
  check_limit(&Limits::nesting, verdict.network.bodies.front().nesting);
  return std::move(verdict.network);
}

// The file at one size of its batch.
struct SizedNetwork {
  SizedNetwork(Network valid, const std::vector<CustomOperator>& custom_operators,
               const std::function<Constant(const Symbol&)>& data_of)
      : network(std::move(valid)), tracer(network, custom_operators, data_of) {
    // Outputs go by name, so one that is listed twice is given once.
    std::unordered_set<const Symbol*> listed;
    for (const Symbol* output : entry().outputs) {
      if (listed.insert(output).second) outputs.push_back(output);
    }
  }

  const Body& entry() const { return network.bodies.front(); }
  Symbols with_variables(Symbols symbols) const {
    symbols.insert(symbols.end(), network.variables.begin(), network.variables.end());
    return symbols;
  }

  Network network;
  Tracer tracer;
  Symbols outputs;
};

class Source final : public ir::FileSource {
 public:
  Source(std::string origin, Storage storage, const LoadOptions& options)
      : origin_(std::move(origin)),
        storage_(std::move(storage)),
        document_(storage_.bytes, origin_, options.limits),
        custom_operators_(options.custom_operators) {
    with_context([&] { return origin_; },
                 [&] {
                   example_ = at_batch(1);
                   for (const Symbol* input : example_->entry().inputs) inputs_.push_back(document_.port(*input, true));
                   for (const Symbol* output : example_->outputs) outputs_.push_back(document_.port(*output, false));
                   for (const Symbol* variable : example_->network.variables) variables_.push_back(data_of(*variable));
                 });
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::span<const Constant> variables() const override { return variables_; }
  std::string variable_name(size_t number) const override {
    return std::string(example_->network.variables[number]->name);
  }
  std::map<std::string, Quantization> quantization() const override {
    return document_.text() != nullptr ? document_.text()->quantization : std::map<std::string, Quantization>();
  }
  std::span<const std::byte> bytes() const { return storage_.bytes; }

  std::shared_ptr<const SizedNetwork> at_batch(int64_t batch) const {
    const std::scoped_lock lock(mutex_);
    if (const auto known = kept_.find(batch); known != kept_.end()) return known->second;
    const auto sized =
        std::make_shared<const SizedNetwork>(valid_network(document_, batch), custom_operators_,
                                             [&](const Symbol& constant) { return shared_data_of(constant); });
    // A trace's branches and loops point into it.
    if (batch == 1 || sized->network.bodies.size() > 1) kept_.emplace(batch, sized);
    return sized;
  }

  std::vector<ir::Value> trace(ir::Graph& graph, ir::Operands given, std::vector<ir::FileNode>* nodes) const override {
    return with_context([&] { return origin_; },
                        [&] {
                          std::vector<ir::Value> operands(given.begin(), given.end());
                          std::optional<int64_t> batch;
                          for (size_t position = 0; position < inputs_.size(); ++position) {
                            const Symbol& input = *example_->entry().inputs[position];
                            ir::Value& value = operands[position];
                            if (value.type() != data_type(input.type)) value = cast(value, data_type(input.type));
                            if (input.free_axes == 0) continue;
                            ir::Shape shape = value.shape();
                            const int64_t size = shape[0].force();
                            if (size < 1 || size != batch.value_or(size))
                              fail(ErrorKind::invalid_argument, "the batch of {} is {}, but must be {}",
                                   quote(input.name), size, batch ? std::to_string(*batch) : "1 or more");
                            batch = size;
                            shape[0] = size;
                            value = reshape(value, shape);
                          }
                          const auto sized = at_batch(batch.value_or(1));
                          std::vector<ir::Value> results =
                              sized->tracer.trace(sized->entry(), sized->with_variables(sized->entry().inputs),
                                                  sized->with_variables(sized->outputs), graph, operands, nodes);
                          for (size_t position = 0; position < outputs_.size(); ++position) {
                            const DataType type = outputs_[position].data_type;
                            if (results[position].type() != type) results[position] = cast(results[position], type);
                          }
                          return results;
                        });
  }

 private:
  // A variable without data starts as zeros.
  Constant data_of(const Symbol& symbol) const {
    const OperandDescriptor descriptor{data_type(symbol.type), symbol.shape};
    if (symbol.data.empty()) return {descriptor, Memory(descriptor.byte_length())};
    if (symbol.type == DType::int48)
      return Constant::generate(descriptor, [&](int64_t at) { return symbol.element(at); });
    const std::span<const std::byte> data = symbol.data.first(descriptor.byte_length());
    if (symbol.type == DType::shape) return Constant::copy_of(descriptor, data);
    if (const text::Module* text = document_.text()) return {descriptor, text->constants.at(data.data()), data};
    return storage_.file ? Constant(descriptor, storage_.file, data) : Constant::copy_of(descriptor, data);
  }

  // Every batch has the same weights, so that they are folded and packed once.
  Constant shared_data_of(const Symbol& symbol) const {
    if (symbol.type == DType::shape) return data_of(symbol);
    const std::tuple key(symbol.data.data(), symbol.type, symbol.shape);
    const auto known = constants_.find(key);
    return known != constants_.end() ? known->second : constants_.emplace(key, data_of(symbol)).first->second;
  }

  std::string origin_;
  Storage storage_;
  Document document_;
  std::vector<CustomOperator> custom_operators_;
  mutable std::mutex mutex_;  // For the two maps.
  mutable std::map<int64_t, std::shared_ptr<const SizedNetwork>> kept_;
  mutable std::map<std::tuple<const std::byte*, DType, Integers>, Constant> constants_;
  std::shared_ptr<const SizedNetwork> example_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Constant> variables_;
};

}  // namespace

std::unique_ptr<const ir::Source> read(const std::filesystem::path& path, const LoadOptions& options) {
  const auto file = std::make_shared<const FileSnapshot>(path);
  return std::make_unique<const Source>(utf8_of(path), Storage{file->bytes(), file}, options);
}

std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin,
                                       const LoadOptions& options) {
  Memory copy(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), copy.data());
  return std::make_unique<const Source>(std::string(origin), Storage{copy.bytes(), nullptr, std::move(copy)}, options);
}

std::shared_ptr<const Network> network_of(const ir::Source& source, int64_t batch) {
  const auto* own = dynamic_cast<const Source*>(&source);
  if (own == nullptr) return nullptr;
  const auto sized = own->at_batch(batch);
  return {sized, &sized->network};
}

std::span<const std::byte> bytes_of(const ir::Source& source) {
  const auto* own = dynamic_cast<const Source*>(&source);
  return own != nullptr ? own->bytes() : std::span<const std::byte>();
}

}  // namespace weft::tosa
