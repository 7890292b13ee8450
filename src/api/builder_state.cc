#include "api/builder_state.h"

#include <algorithm>
#include <limits>

#include "api/state.h"
#include "base/budget.h"
#include "base/error.h"
#include "ops/catalog.h"
#include "ops/check.h"
#include "weft/context.h"

namespace weft {
namespace {

using ops::check;

// What a dynamic size is taken to be in the scratch graph. Any value but 1 would do, for 1 broadcasts.
constexpr int64_t made_up_size = 64;

void check_result(const ops::Signature& signature, const ir::TensorType& type) {
  const TypeSet types = signature.types(signature.result()).webnn;
  check(types.contains(type.element), "the result, {}, must be {}", type, types);
  std::vector<Dimension> shape;
  for (const ir::Dim size : type.shape) shape.push_back(size.is_static() ? Dimension(size.example()) : Dimension());
  with_context([] { return "the result"; }, [&] { check_webnn_limits(type.element, shape); });
}

constexpr int64_t max_count = std::numeric_limits<int32_t>::max();

OperandLimits make_limits(std::string_view name, TypeSet types, ops::RankRange ranks) {
  OperandLimits limits{std::string(name), {}, ranks.min, ranks.max};
  for (const DataType type : all_data_types) {
    if (types.contains(type)) limits.data_types.push_back(type);
  }
  return limits;
}

}  // namespace

GraphBuilder::State::State(Context context, const Limits& limits)
    : context_(std::move(context)), budget_(std::make_shared<Budget>(limits)), pending_(std::make_unique<Pending>()) {
  check_open();
}

void GraphBuilder::State::check_open() const {
  if (Access::state(context_)->destroyed) fail(ErrorKind::invalid_state, "the context was destroyed");
  if (!pending_) fail(ErrorKind::invalid_state, "the builder has built its graph; another graph needs a new builder");
}

Operand GraphBuilder::State::add_input(const std::string& name, const InputDescriptor& descriptor) {
  const WithinBudget scope(budget_);
  check(!name.empty(), "the name is empty");
  check(!pending_->input_names.contains(name), "another input has that name");
  check_webnn_limits(descriptor.data_type, descriptor.shape);
  std::map<std::string, Dimension> own;
  for (const Dimension& dimension : descriptor.shape) {
    if (dimension.size || dimension.name.empty()) continue;
    check(!dimension.name.starts_with('?') || pending_->dynamic_sizes.contains(dimension.name),
          "the name of the dimension {} starts with '?', which marks those that weft names", quote(dimension.name));
    const auto known = pending_->dynamic_sizes.find(dimension.name);
    const Dimension& first = own.emplace(dimension.name, dimension).first->second;
    check(dimension == (known == pending_->dynamic_sizes.end() ? first : known->second.dimension),
          "the dimension {} has another maximum elsewhere", quote(dimension.name));
  }

  ir::Shape shape;
  for (const Dimension& dimension : descriptor.shape) shape.push_back(declare(dimension));
  const ir::Value value = pending_->graph.add_input({descriptor.data_type, std::move(shape)});
  // If record() runs out of memory, the name must stay unused. So its set node is made first, and merged in after.
  std::set<std::string> taken{name};
  Operand operand = record({Port{name, descriptor.data_type, descriptor.shape}, name}, {value})[0];
  pending_->input_names.merge(taken);
  return operand;
}

Operand GraphBuilder::State::add_constant(const Constant& data, const std::string& name) {
  const WithinBudget scope(budget_);
  check_webnn_limits(data.descriptor().data_type, Dimensions(data.descriptor().shape));
  const RecordedConstant constant{data};
  return record({constant, name}, {constant.packed.add_to(pending_->graph)})[0];
}

Operand GraphBuilder::State::add_constant(const Tensor& tensor) {
  const Tensor::State& state = *Access::state(tensor);
  check(state.context == Access::state(context_), "the tensor belongs to another context");
  check(!state.destroyed, "the tensor was destroyed");
  check(state.is_constant, "the tensor is not constant; create it with create_constant_tensor");
  Operand operand = add_constant(*state.constant);
  pending_->constant_tensors.emplace(Access::state(operand)->slot.call, tensor);
  return operand;
}

std::vector<Operand> GraphBuilder::State::add(const ir::Operation& operation, const std::vector<Operand>& operands,
                                              const std::string& label) {
  return add(
      static_cast<const ops::Definition&>(operation.definition()), [operation](ops::DynamicSizes) { return operation; },
      operands, label);
}

std::vector<Operand> GraphBuilder::State::add(const ops::Definition& definition, Recipe recipe,
                                              const std::vector<Operand>& operands, const std::string& label) {
  const WithinBudget scope(budget_);
  const auto in_call = [&](const auto& body) {
    return with_context([&] { return ir::describe_call(definition.name, label); }, body);
  };
  const ops::Signature& signature = *definition.signature;
  RecordedCall call{Recipe(), label};
  std::vector<ir::Value> values;
  ir::Operation operation = in_call([&] {
    check_open();
    for (const Operand& operand : operands) {
      const size_t parameter = std::min(values.size(), signature.operands().size() - 1);
      const Slot slot = call.operands.emplace_back(slot_of(operand, signature.operands()[parameter].name));
      values.push_back(slot ? pending_->results[slot.call][slot.result] : ir::Value());
    }
    ops::check_signature(signature, values, ops::Rules::webnn);
    return recipe([&](const std::string& name) {
      check(pending_->dynamic_sizes.contains(name), "no input or result has a dynamic dimension {}", quote(name));
      return pending_->dynamic_sizes.at(call.sizes_read.emplace_back(name)).size;
    });
  });
  pending_->graph.set_label(label);
  const ir::Node& node = pending_->graph.add(std::move(operation), values);
  in_call([&] {
    definition.check_webnn(node.operation.options(), values);
    for (const ir::TensorType& type : node.results) check_result(signature, type);
  });
  call.what = std::move(recipe);
  return record(std::move(call), node.values());
}

bool GraphBuilder::State::is_computed(const Operand& operand) const {
  return std::holds_alternative<Recipe>(pending_->calls[Access::state(operand)->slot.call].what);
}

Record GraphBuilder::State::record_for(const std::vector<NamedOperand>& outputs, Keep keep) const {
  check(!outputs.empty(), "there are no outputs");
  std::set<std::string> names;
  std::vector<RecordedOutput> recorded;
  for (const auto& [name, operand] : outputs) {
    const std::string output = "output " + quote(name);
    check(!name.empty(), "an output's name is empty");
    check(names.insert(name).second, "{} is given twice", output);
    check(static_cast<bool>(operand), "{} is an empty Operand", output);
    const Slot slot = slot_of(operand, output);
    check(is_computed(operand), "{} is an input or a constant; pass it through identity", output);
    recorded.push_back({{name, operand.data_type(), operand.shape()}, slot});
  }
  Record record = make_record(pending_->calls, std::move(recorded), keep);
  for (const auto& [call, tensor] : pending_->constant_tensors) {
    check(!record.calls.contains(call) || !Access::state(tensor)->destroyed,
          "a constant tensor ({}) was destroyed too soon", tensor.descriptor());
  }
  return record;
}

Model GraphBuilder::State::model(const std::vector<NamedOperand>& outputs, Keep keep) const {
  const WithinBudget scope(budget_);
  return make_model(make_recording(record_for(outputs, keep)));
}

Slot GraphBuilder::State::slot_of(const Operand& operand, std::string_view name) const {
  if (!operand) return {};
  const Operand::State& state = *Access::state(operand);
  check(state.builder.lock().get() == this, "{} belongs to another builder", name);
  return state.slot;
}

ir::Dim GraphBuilder::State::declare(const Dimension& dimension) {
  if (dimension.size) return *dimension.size;
  if (const auto known = pending_->dynamic_sizes.find(dimension.name); known != pending_->dynamic_sizes.end()) {
    return known->second.size;
  }
  const ir::Dim size = pending_->tape.parameter(made_up_size);
  if (!dimension.name.empty()) {
    pending_->size_names.emplace(*ir::Tape::slot(size), dimension.name);
    pending_->dynamic_sizes.emplace(dimension.name, DynamicSize{dimension, size});
  }
  return size;
}

Dimension GraphBuilder::State::describe(ir::Dim size) {
  const std::optional<int> slot = ir::Tape::slot(ir::Tape::simplest(size));
  if (!slot) return size.example();
  const std::string& name =
      pending_->size_names.emplace(*slot, format("?{}", pending_->size_names.size())).first->second;
  return pending_->dynamic_sizes.emplace(name, DynamicSize{Dimension::free(name), size}).first->second.dimension;
}

std::vector<Operand> GraphBuilder::State::record(RecordedCall call, std::vector<ir::Value> results) {
  std::vector<Operand> operands;
  for (const ir::Value value : results) {
    Dimensions& shape = call.shapes.emplace_back();
    for (const ir::Dim size : value.shape()) shape.push_back(describe(size));
    const Slot slot{static_cast<int>(pending_->calls.size()), static_cast<int>(operands.size())};
    operands.push_back(Access::make<Operand>(weak_from_this(), slot, value.type(), shape));
  }
  // `calls` grows last, so that a failed allocation leaves no call half recorded.
  pending_->results.resize(pending_->calls.size() + 1);
  pending_->results.back() = std::move(results);
  pending_->calls.push_back(std::move(call));
  return operands;
}

GraphBuilder make_recorder() {
  GraphBuilder builder(Context({.backend = "reference", .threads = 1}));
  if (std::shared_ptr<Budget> budget = WithinBudget::current()) Access::state(builder)->share(std::move(budget));
  return builder;
}

void check_webnn_limits(DataType type, const std::vector<Dimension>& shape) {
  const auto refuse = [&](const std::string& fault) {
    fail(ErrorKind::invalid_argument, "{} {}", Port{"", type, shape}, fault);
  };
  if (!ops::stored_types.webnn.contains(type)) refuse(format("must be {}", ops::stored_types.webnn));
  if (std::ssize(shape) > max_rank) refuse(format("has more than {} axes", max_rank));
  check_limit(&Limits::rank, shape.size());
  int64_t count = 1;
  for (const Dimension& dimension : shape) {
    const int64_t size = dimension.size.value_or(1);
    if (size < 1) refuse("has a size below 1");
    if (dimension.maximum.value_or(1) < 1) refuse("has a maximum below 1");
    if (size > max_count / count) refuse(format("has more than {} elements", max_count));
    count *= size;
  }
}

SupportLimits Context::op_support_limits() const {
  const auto any = [](std::string_view name) { return make_limits(name, ops::stored_types.webnn, {}); };
  SupportLimits limits{InputLayout::nchw, max_count * element_size(int64), any("input"), any("constant"),
                       any("output")};
  for (const ops::Definition* definition : ops::all_operators()) {
    const ops::Signature& signature = *definition->signature;
    const auto of = [&](const ops::Parameter& parameter) {
      return make_limits(parameter.name, signature.types(parameter).webnn, parameter.ranks.webnn);
    };
    limits.operators.push_back({std::string(signature.name()), {}, of(signature.result())});
    for (const ops::Parameter& operand : signature.operands()) limits.operators.back().operands.push_back(of(operand));
  }
  if (state_->backend) state_->backend->restrict_limits(limits);
  return limits;
}

}  // namespace weft
