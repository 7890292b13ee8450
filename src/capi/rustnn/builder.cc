// The functions of rustnn's builders that belong to no one operation.
#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "capi/rustnn/boundary.h"
#include "capi/rustnn/handles.h"

using namespace weft;
using namespace weft::rustnn;

namespace {

std::atomic<uint64_t> builders_made = 0;

std::vector<NamedOperand> named_operands(std::span<const RustnnNamedOperand> outputs) {
  std::vector<NamedOperand> operands;
  std::vector<std::string_view> names;
  for (const auto& [name, operand] : outputs) {
    names.push_back(utf8_text(name, "name"));
    operands.push_back({name, required(operand, "operand").operand});
  }
  check_distinct(names, "outputs");
  return operands;
}

void check_one_name_each(const RustnnGraphBuilder& builder, std::span<const RustnnNamedOperand> outputs) {
  std::map<uint64_t, const char*> names;
  for (const auto& [name, operand] : outputs) {
    if (operand->builder_id != builder.id) continue;  // `build` refuses it by name.
    if (const auto [first, is_new] = names.emplace(operand->number, name); !is_new) {
      fail(ErrorKind::invalid_argument, "outputs {} and {} are one operand; pass one through identity",
           quote(first->second), quote(name));
    }
  }
}

}  // namespace

RustnnGraphBuilder::RustnnGraphBuilder(const Context& context, bool compiles)
    : builder(context), compiles(compiles), id(builders_made++) {}

std::unique_ptr<RustnnOperand> RustnnGraphBuilder::make_handle(Operand operand) {
  return std::make_unique<RustnnOperand>(RustnnOperand{std::move(operand), id, operand_count++});
}

const Operand& RustnnGraphBuilder::own(const RustnnOperand& handle) const {
  if (handle.builder_id != id) fail(ErrorKind::invalid_argument, "the operand belongs to another builder");
  return handle.operand;
}

RustnnStatus rustnn_graph_builder_create(RustnnContext* context, RustnnGraphBuilder** output) {
  return guarded([&] {
    const Context& owner = required(context, "context").context;
    auto& result = cleared(output);
    result = new RustnnGraphBuilder(owner, true);
  });
}

RustnnStatus rustnn_graph_builder_create_uncompiled(RustnnGraphBuilder** output) {
  return guarded([&] {
    auto& result = cleared(output);
    result = new RustnnGraphBuilder(Context({.backend = "reference", .threads = 1}), false);
  });
}

RustnnStatus rustnn_graph_builder_input(RustnnGraphBuilder* builder, const char* name,
                                        const RustnnOperandDescriptor* descriptor, RustnnOperand** output) {
  return guarded([&] {
    RustnnGraphBuilder& owner = required(builder, "builder");
    const std::string key(utf8_text(name, "name"));
    const RustnnOperandDescriptor& given = required(descriptor, "descriptor");
    auto& result = cleared(output);
    const OperandDescriptor type = given.checked();
    log(Level::debug, "input {} is {}", quote(key), type);
    const Operand input = owner.builder.input(key, type);
    owner.inputs.emplace(key, type);
    result = owner.make_handle(input).release();
  });
}

RustnnStatus rustnn_graph_builder_constant(RustnnGraphBuilder* builder, const RustnnOperandDescriptor* descriptor,
                                           const void* data, uintptr_t data_len, RustnnOperand** output) {
  return guarded([&] {
    RustnnGraphBuilder& owner = required(builder, "builder");
    const RustnnOperandDescriptor& given = required(descriptor, "descriptor");
    const std::span bytes = array(static_cast<const std::byte*>(data), data_len, "data");
    auto& result = cleared(output);
    result = owner.make_handle(owner.builder.constant(given.checked(), bytes)).release();
  });
}

RustnnStatus rustnn_graph_builder_operand_shape(RustnnGraphBuilder* builder, const RustnnOperand* operand,
                                                uint64_t* dimensions, uintptr_t dimensions_capacity,
                                                uintptr_t* dimensions_len) {
  return guarded([&] {
    const RustnnGraphBuilder& owner = required(builder, "builder");
    const RustnnOperand& handle = required(operand, "operand");
    uintptr_t& rank = required(dimensions_len, "dimensions_len");
    const Dimensions& shape = owner.own(handle).shape();
    rank = shape.size();
    if (dimensions == nullptr && dimensions_capacity == 0) return;
    if (dimensions_capacity < rank) {
      throw Refusal(RustnnStatus_InvalidArgument,
                    format("dimensions_capacity is {}, but the rank is {}", dimensions_capacity, rank));
    }
    std::ranges::transform(shape, array(dimensions, rank, "dimensions").begin(),
                           [](const Dimension& dimension) { return *dimension.size; });
  });
}

RustnnStatus rustnn_graph_builder_operand_data_type(RustnnGraphBuilder* builder, const RustnnOperand* operand,
                                                    RustnnDataType* data_type) {
  return guarded([&] {
    const RustnnGraphBuilder& owner = required(builder, "builder");
    const RustnnOperand& handle = required(operand, "operand");
    RustnnDataType& result = required(data_type, "data_type");
    result = from_data_type(owner.own(handle).data_type());
  });
}

RustnnStatus rustnn_graph_builder_build(RustnnGraphBuilder** builder, const RustnnNamedOperand* outputs,
                                        uintptr_t outputs_len, RustnnGraph** graph) {
  return guarded([&] {
    required(required(builder, "builder"), "*builder");
    auto& result = cleared(graph, "graph");
    const std::unique_ptr<RustnnGraphBuilder> owner(std::exchange(*builder, nullptr));
    const std::span named = array(outputs, outputs_len, "outputs");
    const std::vector<NamedOperand> operands = named_operands(named);
    check_one_name_each(*owner, named);
    if (!owner->compiles) {
      owner->builder.build_model(operands);  // A fault in the outputs takes precedence.
      throw Refusal(RustnnStatus_Panic, "an uncompiled builder cannot build; use rustnn_graph_builder_create");
    }
    const Graph built = owner->builder.build(operands);
    for (const std::string& node : built.nodes_on_cpu()) log(Level::warn, "handed back to the CPU: {}", node);
    for (const Port& input : built.inputs()) owner->inputs.erase(input.name);
    result = new RustnnGraph{built, std::move(owner->inputs)};
  });
}

RustnnStatus rustnn_graph_builder_webnn_text(const RustnnGraphBuilder* builder, const RustnnNamedOperand* outputs,
                                             uintptr_t outputs_len, char** text) {
  return guarded([&] {
    const RustnnGraphBuilder& owner = required(builder, "builder");
    const std::vector<NamedOperand> operands = named_operands(array(outputs, outputs_len, "outputs"));
    char*& result = cleared(text, "text");
    const std::string written = owner.builder.webnn_text(operands);
    result = new char[written.size() + 1];
    std::copy_n(written.c_str(), written.size() + 1, result);
  });
}

void rustnn_graph_builder_destroy(RustnnGraphBuilder* builder) { delete builder; }
void rustnn_operand_destroy(RustnnOperand* operand) { delete operand; }
void rustnn_graph_destroy(RustnnGraph* graph) { delete graph; }
void rustnn_string_destroy(char* value) { delete[] value; }
