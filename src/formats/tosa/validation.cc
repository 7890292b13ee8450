// The rules that follow from signatures and types, and the walk that applies every rule to a whole file.
#include "formats/tosa/validation.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/tosa/network.h"
#include "formats/tosa/signatures.h"
#include "formats/tosa/sizes.h"

namespace weft::tosa {
namespace {

// The first operand of each of the slots `in`, `weight` and `out`, if there is one.
using Slots = std::array<const Symbol*, 3>;

void check_count(std::string_view noun, size_t count, size_t least, std::optional<size_t> most) {
  require(count >= least && count <= most.value_or(count), "it has {} {}{}, but must have {}{}", count, noun,
          count == 1 ? "" : "s", least, most ? "" : " or more");
}

void need_room_for(const Symbol& tensor, Demands& demands) {
  demands.need(max_tensor_rank, "a tensor's rank", tensor.rank());
  const uint64_t bytes = stored_bytes(tensor.type == DType::int4 ? DType::int8 : tensor.type, tensor.count);
  demands.need(max_bytes, "a tensor's size in bytes", static_cast<int64_t>(bytes));
}

void check_shape_operand(std::string_view name, const Symbol& operand) {
  require(operand.type == DType::shape && operand.is_constant(), "{} {} must be a shape that CONST_SHAPE gives", name,
          operand);
  require(operand.count <= 2 * max_tensor_rank.at_none, "{} {} is longer than any operator takes", name, operand);
  for (const int64_t value : operand.integers()) {
    require(std::in_range<int32_t>(value), "{} {} holds {}, which is beyond any tensor's sizes", name, operand, value);
  }
}

void check_operand(const Parameter& parameter, const Symbol& operand, Slots& slots, Demands& demands) {
  const std::string_view name = parameter.name;
  if (parameter.role == Role::shape) return check_shape_operand(name, operand);
  require(operand.type != DType::shape, "{} {} must be a tensor", name, operand);
  require(operand.rank() >= parameter.min_rank && operand.rank() <= parameter.max_rank, "{} {} must have rank {}{}",
          name, operand, parameter.min_rank, parameter.min_rank == parameter.max_rank ? "" : " or more");
  if (parameter.role == Role::zero_point) require(operand.count == 1, "{} {} must have one element", name, operand);
  if (parameter.slot == Slot::fixed) {
    require(operand.type == parameter.fixed, "{} {} must be {}", name, operand, parameter.fixed);
  } else if (parameter.slot != Slot::any) {
    const Symbol*& first = slots[static_cast<size_t>(parameter.slot)];
    if (first == nullptr) first = &operand;
    require(operand.type == first->type, "{} {} must have the type of {}", name, operand, *first);
  }
  const bool is_fixed = parameter.role == Role::constant || parameter.role == Role::zero_point;
  if (is_fixed && !operand.is_constant()) demands.need(Extension::dynamic);
  need_room_for(operand, demands);
}

void check_operands(std::span<const Parameter> parameters, const Symbols& operands, Slots& slots, Demands& demands) {
  for (size_t position = 0; position < operands.size(); ++position) {
    check_operand(parameters[std::min(position, parameters.size() - 1)], *operands[position], slots, demands);
  }
}

void need_types(const Mode& mode, const Slots& slots, Demands& demands) {
  const auto any = [&](bool (*test)(DType)) {
    return std::ranges::any_of(slots, [&](const Symbol* operand) { return operand != nullptr && test(operand->type); });
  };
  if (any(is_float)) {
    demands.need(Profile::floating_point);
  } else if (!mode.in_either_profile && any([](DType type) { return type != DType::boolean; })) {
    demands.need(Profile::integer);
  }
  for (const Symbol* operand : slots) {
    if (operand != nullptr) demands.need(operand->type);
  }
  if (mode.extension) demands.need(*mode.extension);
}

void check_types(std::span<const Mode> modes, const Slots& slots, std::optional<DType> acc, Demands& demands) {
  const DType in = slots[0]->type;
  const auto allows = [&](DTypes types, const Symbol* operand) {
    return operand == nullptr || (types.empty() ? DTypes(in) : types).contains(operand->type);
  };
  const auto mode = std::ranges::find_if(modes, [&](const Mode& mode) {
    return mode.in.contains(in) && allows(mode.weight, slots[1]) && allows(mode.out, slots[2]) &&
           (!acc || mode.acc.contains(*acc));
  });
  if (mode != modes.end()) return need_types(*mode, slots, demands);
  require(std::ranges::any_of(modes, [&](const Mode& mode) { return mode.in.contains(in); }),
          "it is not defined for {}", *slots[0]);
  fail(ErrorKind::invalid_file, "it is not defined from {}{} to {}{}", in,
       slots[1] != nullptr ? format(" and {}", slots[1]->type) : "", slots[2] != nullptr ? slots[2]->type : in,
       acc ? format(" with acc_type {}", *acc) : "");
}

// The specification names the variable in an attribute, for which files have no field. They give it as an operand.
void check_access(const Call& call, Demands& demands) {
  const bool reads = call.op == Op::VARIABLE_READ;
  require(call.inputs.size() == 1 && call.outputs.size() == 1 && (reads ? call.input() : call.output()).is_variable(),
          "it names no variable; it must copy one input to one output, and the {} must be a variable",
          reads ? "input" : "output");
  Call copy = call;
  copy.op = Op::IDENTITY;
  check_signature(copy, demands);
}

}  // namespace

void check_signature(const Call& call, Demands& demands) {
  require(call.op.is_tosa_1_0(), "its number is {}, and those of TOSA 1.0 are 1 to 75", call.op.get());
  if (call.op == Op::VARIABLE_READ || call.op == Op::VARIABLE_WRITE) return check_access(call, demands);
  const Op table = OperatorKind(*call.attributes).op();
  require(table == call.op || call.op == Op::IDENTITY, "it has the attributes of another operator");
  const Signature& signature = signature_of(call.op);
  const Arity arity = *call.op.arity();
  check_count("input", call.inputs.size(), arity.min_inputs, arity.max_inputs);
  check_count("output", call.outputs.size(), arity.min_outputs, arity.max_outputs);
  Slots slots{};
  check_operands(signature.inputs, call.inputs, slots, demands);
  check_operands(signature.outputs, call.outputs, slots, demands);
  if (!signature.modes.empty()) check_types(signature.modes, slots, call.acc_type(), demands);

  for (size_t position = 0; position < std::min(signature.inputs.size(), call.inputs.size()); ++position) {
    if (signature.inputs[position].role != Role::zero_point || !call.input(position).is_constant()) continue;
    check_zero_point(call, position, call.input(position).element().real());
  }
  if (const auto mode = call.nan_mode(); mode && is_float(call.input().type)) {
    require(mode == NanPropagationMode::propagate || mode == NanPropagationMode::ignore,
            "nan_mode must be PROPAGATE or IGNORE");
  }
}

void check_variable(const Symbol& variable, Demands& demands) {
  const Slots slots{&variable};
  const Mode& mode = signature_of(Op::VARIABLE_READ).modes[0];
  require(mode.in.contains(variable.type), "it must be int8, fp16 or fp32");
  need_types(mode, slots, demands);
  need_room_for(variable, demands);
}

void check_zero_point(const Call& call, size_t position, double value) {
  const Symbol& operand = call.input(position);
  const Parameter& parameter = signature_of(call.op).inputs[position];
  if (operand.type == DType::int8 || value == 0) return;
  const auto* rescale = std::get_if<kind::Rescale>(call.attributes);
  const bool is_uint16 = rescale != nullptr && operand.type == DType::int16 &&
                         (parameter.slot == Slot::in ? rescale->input_unsigned : rescale->output_unsigned);
  require(is_uint16, "{} {} is {}, but must be 0 unless it is int8", parameter.name, operand, value);
  require(value == -32768, "{} {} is {}, but must be 0 or 32768", parameter.name, operand,
          value < 0 ? value + 65536 : value);
}

Verdict judge(const File& file, const Target& target, Sizing sizing) {
  Demands demands(target);
  Verdict verdict;
  const bool infers = sizing.infers || has_free_batch(file);
  verdict.network = resolve(file, infers, verdict.problems);
  if (infers && verdict.problems.empty()) settle_sizes(verdict.network, sizing.batch, verdict.problems);
  if (infers && !verdict.problems.empty()) return verdict;  // The rules need every size.
  const auto faults_of = [&](const auto& check) {
    std::vector<std::string> faults;
    try {
      check();
    } catch (const Error& error) {
      if (!is_verdict(error)) throw;
      faults.emplace_back(error.what());
    }
    std::ranges::move(demands.take_shortfalls(), std::back_inserter(faults));
    return faults;
  };
  for (const Symbol* variable : verdict.network.variables) {
    for (const std::string& fault : faults_of([&] { check_variable(*variable, demands); })) {
      verdict.problems.push_back(verdict.network.bodies[0].problem(format("variable {}: {}", *variable, fault)));
    }
  }
  for (const Body& body : verdict.network.bodies) {
    for (const Call& call : body.calls) {
      const auto check = [&] {
        check_signature(call, demands);
        check_rules(call, demands);
      };
      for (std::string& fault : faults_of(check)) verdict.problems.push_back(body.problem(call, std::move(fault)));
    }
  }
  verdict.least_target = demands.least_target();
  return verdict;
}

void refuse(const std::vector<Problem>& problems, ErrorKind kind) {
  if (problems.empty()) return;
  const size_t shown = std::min<size_t>(problems.size(), 8);
  fail(kind, "{}{}", join(std::span(problems).first(shown), "; "),
       shown < problems.size() ? format("; and {} more", problems.size() - shown) : "");
}

std::string to_string(const Problem& problem) {
  const auto& [region, block, position, op, message] = problem;
  if (position) return format("{}: {}", describe_place(region, block, *position, op), message);
  if (!block.empty()) return format("{}: {}", describe_place(region, block), message);
  return region.empty() ? message : format("region {}: {}", quote(region), message);
}

std::vector<Problem> validate(const File& file, const Target& target) { return judge(file, target).problems; }

Target least_target(const File& file) {
  const Verdict verdict = judge(file, Target::all());
  refuse(verdict.problems);
  return verdict.least_target;
}

}  // namespace weft::tosa
