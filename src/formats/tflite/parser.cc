// tflite::parse
#include <algorithm>
#include <cmath>
#include <map>

#include "base/budget.h"
#include "base/error.h"
#include "base/limits.h"
#include "export/emit.h"
#include "formats/diagnostics.h"
#include "formats/tflite/network.h"
#include "formats/tflite/reader.h"

namespace weft::tflite {
namespace {

template <class... Args>
void require(bool condition, Pattern<Args...> pattern, const Args&... arguments) {
  if (!condition) fail(ErrorKind::invalid_file, pattern, arguments...);
}

template <class Table>
std::vector<const Table*> tables_of(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list) {
  return list != nullptr ? std::vector<const Table*>(list->begin(), list->end()) : std::vector<const Table*>();
}

// Data may lie beyond the 2 GiB that the FlatBuffer itself can span.
const wire::Root& verified_root(std::span<const std::byte> bytes) {
  if (!is_model(bytes)) refuse_foreign_file(bytes, "a TensorFlow Lite model");
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  // Tables that are shared count each time, so a small file cannot make much work.
  flatbuffers::Verifier verifier(start, std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), 64,
                                 std::min<size_t>(bytes.size(), UINT32_MAX));
  require(wire::VerifyRootBuffer(verifier), "the FlatBuffer is damaged or cut short");
  const wire::Root& root = *wire::GetRoot(start);
  if (root.version() != schema_version)
    fail(ErrorKind::unsupported, "the file's schema has the version {}; expected {}", root.version(), schema_version);
  return root;
}

std::vector<int> called_subgraphs(const wire::Operator& table, Builtin code) {
  if (const auto* fields = table.fields_as_IfFields(); fields != nullptr && code == Builtin::IF)
    return {fields->then_graph(), fields->else_graph()};
  if (const auto* fields = table.fields_as_WhileFields(); fields != nullptr && code == Builtin::WHILE)
    return {fields->condition(), fields->body()};
  if (const auto* fields = table.fields_as_OnceFields(); fields != nullptr && code == Builtin::CALL_ONCE)
    return {fields->graph()};
  if (const auto* fields = table.later_fields_as_CompositeFields();
      fields != nullptr && code == Builtin::STABLEHLO_COMPOSITE)
    return {fields->graph()};
  require(code != Builtin::IF && code != Builtin::WHILE && code != Builtin::CALL_ONCE &&
              code != Builtin::STABLEHLO_COMPOSITE,
          "it names no subgraph");
  return {};
}

Constant filled(const OperandDescriptor& descriptor, int64_t number) {
  check_limit(&Limits::folded_bytes, descriptor.byte_length());
  if (number == 0) return {descriptor, Memory(descriptor.byte_length())};
  return Constant::generate(descriptor, [&](int64_t) { return Scalar::from_integer(int64, number); });
}

class Parser {
 public:
  Parser(std::span<const std::byte> bytes, const KeepData& keep)
      : bytes_(bytes), keep_(keep), root_(verified_root(bytes)), allowance_(4 * bytes.size() + (1 << 20)) {}

  Network parse() && {
    network_.description = text(root_.description());
    for (const wire::Subgraph* table : tables_of(root_.subgraphs())) {
      const size_t number = network_.subgraphs.size();
      with_context_once([&] { return number > 0 ? format("subgraph {}", number) : ""; },
                        [&] { network_.subgraphs.push_back(subgraph(*table)); });
    }
    require(!network_.subgraphs.empty(), "the file has no subgraph");
    calls_.resize(network_.subgraphs.size());
    for (int number = 0; number < std::ssize(calls_); ++number) follow_calls(number, 0);
    add_signatures();
    return std::move(network_);
  }

 private:
  struct Calls {
    uint64_t depth = 0;
    uint64_t operators = 0;  // With those that are inlined.
    bool is_known = false;
  };

  // Tables may share one long list or name, which would then be copied for each.
  void spend(size_t bytes) {
    require(bytes <= allowance_, "its tables repeat far more lists and names than the file holds");
    allowance_ -= bytes;
  }

  std::string_view text(const flatbuffers::String* string) {
    spend(string != nullptr ? string->size() : 0);
    return flatbuffers::GetStringView(string);
  }

  template <class To, class From>
  std::vector<To> list(const flatbuffers::Vector<From>* stored) {
    spend(stored != nullptr ? stored->size() : 0);
    return elements_of<To>(stored);
  }

  void note(std::string lack) {
    constexpr size_t most = 100;
    if (network_.unsupported.size() < most && std::ranges::count(network_.unsupported, lack) == 0)
      network_.unsupported.push_back(std::move(lack));
  }

  std::span<const std::byte> stored_bytes(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                                          uint64_t size) const {
    if (offset <= 1)
      return inside != nullptr ? std::as_bytes(std::span(inside->data(), inside->size()))
                               : std::span<const std::byte>();
    require(offset <= bytes_.size() && size <= bytes_.size() - offset,
            "its {} bytes at {} lie beyond the end of the file, which is cut short", size, offset);
    return bytes_.subspan(offset, size);
  }

  void read_quantization(const wire::Scaling& scaling, Tensor& tensor) {
    tensor.blocks = scaling.scheme_as_Blocks();
    if (scaling.scheme_type() != wire::Scheme::NONE && tensor.blocks == nullptr)
      note(format("the quantisation scheme {} is not supported", static_cast<int>(scaling.scheme_type())));
    Quantization found{list<float>(scaling.scales()), list<int64_t>(scaling.zero_points())};
    const DataType type = tensor.port.data_type;
    // Old converters leave scales on floats, and a scale of 0 on plain integers.
    if (!integer_types.contains(type) || found.scales.empty() || found.scales == std::vector{0.0F}) return;
    if (found.zero_points.size() <= 1)
      found.zero_points.resize(found.scales.size(), found.zero_points.empty() ? 0 : found.zero_points[0]);
    if (found.scales.size() > 1) {
      // They also give a bias the axis of its filter.
      found.axis = tensor.shape.size() == 1 ? 0 : scaling.axis();
      require(found.axis >= 0 && found.axis < std::ssize(tensor.shape) &&
                  tensor.shape[found.axis] == std::ssize(found.scales),
              "it has {} scales along axis {}, but the shape {}", found.scales.size(), found.axis, tensor.shape);
    }
    require(found.zero_points.size() == found.scales.size(), "it has {} scales, but {} zero points",
            found.scales.size(), found.zero_points.size());
    for (const float scale : found.scales) require(std::isfinite(scale) && scale >= 0, "it has the scale {}", scale);
    for (const int64_t zero : found.zero_points)
      require(Scalar::from_integer(type, zero).integer() == zero, "it has the zero point {}, which {} lacks", zero,
              type);
    tensor.quantization = std::move(found);
  }

  std::optional<Constant> data_of(const wire::Tensor& table, const OperandDescriptor& descriptor) {
    if (table.buffer() == 0) return std::nullopt;
    require(root_.buffers() != nullptr && table.buffer() < root_.buffers()->size(), "there is no buffer {}",
            table.buffer());
    const wire::Buffer& buffer = *root_.buffers()->Get(table.buffer());
    const std::span<const std::byte> stored = stored_bytes(buffer.data(), buffer.offset(), buffer.size());
    if (table.sparsity() != nullptr) {
      spend(stored.size());
      return densified(descriptor, *table.sparsity(), stored);
    }
    if (stored.empty()) return std::nullopt;
    require(stored.size() >= descriptor.byte_length(), "it is {}, but its buffer has {} bytes", descriptor,
            stored.size());
    // Subgraphs share weights by naming one buffer.
    const auto known = buffers_.find(table.buffer());
    if (known != buffers_.end() && known->second.descriptor() == descriptor) return known->second;
    network_.parameters += descriptor.element_count();
    network_.parameter_bytes += static_cast<int64_t>(descriptor.byte_length());
    return buffers_.insert_or_assign(table.buffer(), keep_(descriptor, stored.first(descriptor.byte_length())))
        .first->second;
  }

  Tensor tensor(const wire::Tensor& table, std::string_view name, std::optional<Constant>& data) {
    Tensor tensor{{std::string(name), data_type(table.type()).value_or(float32)}, list<int64_t>(table.shape())};
    if (table.type() == wire::Type::complex64) tensor.kind = Tensor::Kind::complex;
    if (table.type() == wire::Type::resource) tensor.kind = Tensor::Kind::resource;
    if (tensor.shape.size() > max_rank)
      fail(ErrorKind::unsupported, "its rank is {}, and the limit is {}", tensor.shape.size(), max_rank);
    check_limit(&Limits::rank, tensor.shape.size());
    std::vector<int64_t> sizes = list<int64_t>(table.dynamic_shape());
    if (sizes.size() != tensor.shape.size()) sizes = tensor.shape;
    tensor.port.shape.emplace();
    for (const int64_t size : sizes) tensor.port.shape->push_back(size < 0 ? Dimension() : Dimension(size));
    if (table.other_file() != 0) note("weights in other files are not supported");
    if (!data_type(table.type())) {
      const std::string_view type = EnumNameType(table.type());
      if (tensor.kind == Tensor::Kind::plain)
        note(type.empty() ? format("the type {} is newer than weft", static_cast<int>(table.type()))
                          : format("tensors of {} are not supported", type));
      return tensor;
    }
    if (table.scaling() != nullptr) read_quantization(*table.scaling(), tensor);
    const OperandDescriptor descriptor{tensor.port.data_type, tensor.shape};
    if (table.is_variable()) {
      tensor.variable = static_cast<int>(network_.variables.size());
      // The interpreter starts int8 state at its zero point, and any other at 0.
      const bool has_zero = descriptor.data_type == int8 && !tensor.quantization.scales.empty();
      network_.variables.push_back(
          {variable_names_.take(name), filled(descriptor, has_zero ? tensor.quantization.zero_points[0] : 0)});
      return tensor;
    }
    data = data_of(table, descriptor);
    if (data) tensor.data.emplace(*data);
    return tensor;
  }

  std::vector<int> tensor_numbers(const flatbuffers::Vector<int32_t>* stored, const Subgraph& graph, int least = 0) {
    std::vector<int> numbers = list<int>(stored);
    for (const int number : numbers)
      require(number >= least && number < std::ssize(graph.tensors), "there is no tensor {}", number);
    return numbers;
  }

  Operator operator_of(const wire::Operator& table, const Subgraph& graph) {
    require(root_.codes() != nullptr && table.code() < root_.codes()->size(), "there is no operator code {}",
            table.code());
    const wire::Code& entry = *root_.codes()->Get(table.code());
    const Builtin code = std::max(static_cast<Builtin>(entry.short_code()), entry.code());
    const std::span<const std::byte> custom =
        stored_bytes(table.custom_fields(), table.custom_offset(), table.custom_size());
    return {code,
            code == Builtin::CUSTOM ? text(entry.custom_name()) : EnumNameBuiltin(code),
            &table,
            tensor_numbers(table.inputs(), graph, absent),
            tensor_numbers(table.outputs(), graph),
            tensor_numbers(table.intermediates(), graph),
            called_subgraphs(table, code),
            {reinterpret_cast<const uint8_t*>(custom.data()), custom.size()}};
  }

  // A resource takes its type from the first operator that reads or assigns it, and its first value from a constant
  // that a subgraph of CALL_ONCE assigns.
  void follow_resource(const Operator& op, Subgraph& graph, std::map<int, std::string>& handles,
                       const std::vector<std::optional<Constant>>& data, bool runs_once) {
    if (op.code == Builtin::VAR_HANDLE && op.outputs.size() == 1) {
      const wire::HandleFields* fields = op.table->fields_as_HandleFields();
      require(fields != nullptr, "it names no variable");
      handles[op.outputs[0]] = format("{}{}", text(fields->container()), text(fields->name()));
    }
    const bool reads = op.code == Builtin::READ_VARIABLE;
    if (!reads && op.code != Builtin::ASSIGN_VARIABLE) return;
    require(op.inputs.size() == (reads ? 1 : 2) && op.outputs.size() == (reads ? 1 : 0) && op.inputs.back() != absent,
            "it has {} inputs and {} outputs", op.inputs.size(), op.outputs.size());
    if (!handles.contains(op.inputs[0])) return note("variables that are passed to a subgraph are not supported");
    const std::string& name = handles.at(op.inputs[0]);
    const int number = reads ? op.outputs[0] : op.inputs[1];
    const auto [entry, is_new] = resources_.try_emplace(name, network_.variables.size());
    if (is_new)
      network_.variables.push_back(
          {variable_names_.take(name), filled({graph.tensors[number].port.data_type, graph.tensors[number].shape}, 0)});
    graph.tensors[op.inputs[0]].variable = entry->second;
    if (runs_once && !reads && data[number]) network_.variables[entry->second].first = *data[number];
    if (runs_once && (reads || !data[number])) note("a variable whose first value is computed is not supported");
  }

  Subgraph subgraph(const wire::Subgraph& table) {
    Subgraph graph;
    std::vector<std::optional<Constant>> data;
    for (const wire::Tensor* stored : tables_of(table.tensors())) {
      check_limit(&Limits::nodes, ++tensors_ / 4);
      const std::string_view name = text(stored->name());
      with_context([&] { return format("tensor {} ({})", graph.tensors.size(), quote(name)); },
                   [&] { graph.tensors.push_back(tensor(*stored, name, data.emplace_back())); });
    }
    graph.inputs = tensor_numbers(table.inputs(), graph);
    graph.outputs = tensor_numbers(table.outputs(), graph);
    std::map<int, std::string> handles;
    const bool runs_once = std::ranges::count(run_once_, std::ssize(network_.subgraphs)) > 0;
    for (const wire::Operator* stored : tables_of(table.operators())) {
      check_limit(&Limits::nodes, ++operators_);
      const int position = static_cast<int>(graph.operators.size());
      with_context([&] { return format("operator {}", position); },
                   [&] {
                     const Operator& op = graph.operators.emplace_back(operator_of(*stored, graph));
                     for (const int input : op.inputs) {
                       if (input != absent) graph.tensors[input].last_reader = position;
                     }
                     if (op.code == Builtin::CALL_ONCE) {
                       require(op.subgraphs[0] > std::ssize(network_.subgraphs), "it calls an earlier subgraph");
                       run_once_.push_back(op.subgraphs[0]);
                     }
                     follow_resource(op, graph, handles, data, runs_once);
                   });
    }
    for (const int output : graph.outputs) graph.tensors[output].last_reader = static_cast<int>(graph.operators.size());
    graph.uses_variables =
        std::ranges::any_of(graph.tensors, [](const Tensor& each) { return each.variable != absent; });
    return graph;
  }

  // A subgraph that calls itself is nested without end.
  Calls follow_calls(int number, uint64_t depth) {
    require(number >= 0 && number < std::ssize(calls_), "there is no subgraph {}", number);
    check_limit(&Limits::nesting, depth + calls_[number].depth);
    if (calls_[number].is_known) return calls_[number];
    Subgraph& graph = network_.subgraphs[number];
    Calls calls{0, graph.operators.size(), true};
    for (const Operator& op : graph.operators) {
      for (const int called : op.subgraphs) {
        const Calls inner = follow_calls(called, depth + 1);
        calls.depth = std::max(calls.depth, inner.depth + 1);
        check_limit(&Limits::nodes, calls.operators += inner.operators);
        graph.uses_variables = graph.uses_variables || network_.subgraphs[called].uses_variables;
      }
    }
    return calls_[number] = calls;
  }

  // Names need not be there, nor differ.
  std::vector<Port> ports(const Subgraph& graph, const std::vector<int>& tensors, std::string_view noun,
                          const flatbuffers::Vector<flatbuffers::Offset<wire::Binding>>* bindings) {
    std::multimap<int, std::string_view> given;
    for (const wire::Binding* binding : tables_of(bindings)) given.emplace(binding->tensor(), text(binding->name()));
    exporter::Names names;
    std::vector<Port> all;
    for (const int number : tensors) {
      Port port = graph.tensors[number].port;
      spend(port.name.size() + 1);
      if (const auto found = given.lower_bound(number); found != given.end() && found->first == number)
        port.name = given.extract(found).mapped();
      port.name = names.take(port.name.empty() ? format("{}_{}", noun, all.size()) : port.name);
      if (graph.tensors[number].kind != Tensor::Kind::plain)
        note(format("the {} {} is no plain tensor", noun, quote(port.name)));
      all.push_back(std::move(port));
    }
    return all;
  }

  void add_signature(const wire::Signature* table) {
    const uint32_t number = table != nullptr ? table->subgraph() : 0;
    require(number < network_.subgraphs.size(), "a signature has the subgraph {}, which is not there", number);
    const Subgraph& graph = network_.subgraphs[number];
    Signature signature{std::string(table != nullptr ? text(table->name()) : ""), static_cast<int>(number),
                        ports(graph, graph.inputs, "input", table != nullptr ? table->inputs() : nullptr),
                        ports(graph, graph.outputs, "output", table != nullptr ? table->outputs() : nullptr)};
    // An old converter gives no shape to what it cannot foresee, and marks only the inputs as dynamic.
    const auto is_dynamic = [](const Port& port) { return exporter::has_dynamic_size(*port.shape); };
    const bool may_change = std::ranges::any_of(signature.inputs, is_dynamic);
    for (size_t position = 0; position < graph.outputs.size(); ++position) {
      const wire::Tensor& stored = *root_.subgraphs()->Get(number)->tensors()->Get(graph.outputs[position]);
      Port& port = signature.outputs[position];
      if (stored.has_rank()) continue;
      if (may_change && stored.dynamic_shape() == nullptr) std::ranges::fill(*port.shape, Dimension());
      if (port.shape->empty()) port.shape.reset();
    }
    auto& all = network_.signatures;
    all.insert(signature.name == "serving_default" ? all.begin() : all.end(), std::move(signature));
  }

  void add_signatures() {
    for (const wire::Signature* table : tables_of(root_.signatures())) add_signature(table);
    if (network_.signatures.empty()) add_signature(nullptr);
  }

  std::span<const std::byte> bytes_;
  const KeepData& keep_;
  const wire::Root& root_;
  size_t allowance_;
  uint64_t tensors_ = 0;
  uint64_t operators_ = 0;
  std::map<uint32_t, Constant> buffers_;
  std::map<std::string, int> resources_;
  exporter::Names variable_names_;
  std::vector<int> run_once_;
  std::vector<Calls> calls_;
  Network network_;
};

}  // namespace

Network parse(std::span<const std::byte> bytes, const KeepData& keep) { return Parser(bytes, keep).parse(); }

}  // namespace weft::tflite
