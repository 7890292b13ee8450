// Erases the type of an operator's struct. Only the files that define operators include this.
#pragma once

#include <array>
#include <utility>

#include "ops/check.h"
#include "ops/fields.h"

namespace weft::ops {
namespace detail {

std::string print(const std::vector<FieldText>& fields);
void check_finite(std::string_view name, double coefficient);
void check_choice(std::string_view name, const Words& choices, size_t chosen);
// The type of the first operand that is float16 or bfloat16.
std::optional<DataType> narrow_type(Operands operands);
// Applies `operation` to the operands with narrow floats as float32, and casts its results to the types in `results`.
std::vector<Value> apply_widened(ir::Operation operation, Operands operands, const std::vector<TensorType>& results);

template <class Op>
concept HasKinds = requires(Op op) { op.kind; };

// Calls visit(name, use, member) for each field.
template <class Op, class Visit>
void for_each_field([[maybe_unused]] Op& op, [[maybe_unused]] const Visit& visit) {
  if constexpr (requires { Op::fields; }) {
    std::apply([&](const auto&... field) { (visit(field.name, field.use, op.*field.member), ...); }, Op::fields);
  }
}

// Calls a method that takes either a span of all the operands, or each as a parameter.
template <class Op, class Result, class... Parameters, class Operand>
Result call(const Op& op, Result (Op::*method)(Parameters...) const, std::span<const Operand> operands) {
  if constexpr ((std::is_same_v<Parameters, std::span<const Operand>> || ...)) {
    return (op.*method)(operands);
  } else {
    return [&]<size_t... positions>(std::index_sequence<positions...>) {
      return (op.*method)((positions < operands.size() ? operands[positions] : Operand())...);
    }(std::index_sequence_for<Parameters...>());
  }
}

template <class Op>
struct Erased {
  using Inferred = decltype(call(std::declval<Op>(), &Op::infer, std::span<const Argument>()));

  static const Op& unerase(const void* options) { return *static_cast<const Op*>(options); }

  static const Signature& signature([[maybe_unused]] const Op& op) {
    if constexpr (HasKinds<Op>) {
      return *op.definition().signature;
    } else {
      return Op::signature;
    }
  }

  static std::vector<TensorType> infer(const void* options, Operands operands) {
    const Op& op = unerase(options);
    const std::vector<Argument> arguments = check_signature(signature(op), operands, Rules::ir);
    for_each_field(op, []<class T>(std::string_view name, FieldUse, const T& value) {
      if constexpr (Choice<T>) check_choice(name, words(value), static_cast<size_t>(value));
    });
    Inferred result = call(op, &Op::infer, std::span(arguments));
    if constexpr (std::is_same_v<Inferred, Shape>) {
      return {TensorType{operands[0].type(), std::move(result)}};
    } else {
      return {std::move(result)};
    }
  }

  static void check_webnn(const void* options, [[maybe_unused]] Operands operands) {
    const Op& op = unerase(options);
    for_each_field(op, []<class T>(std::string_view name, FieldUse, const T& value) {
      if constexpr (std::is_same_v<T, double>) check_finite(name, value);
    });
    if constexpr (requires { op.check_webnn(operands); }) op.check_webnn(operands);
  }

  // Arithmetic on narrow floats is the same operator on float32, once its numbers are rounded to the narrow type.
  static std::vector<Value> lower(const void* options, Operands operands) {
    const Op& op = unerase(options);
    const std::optional<DataType> narrow = narrow_type(operands);
    if (!narrow || !signature(op).is_arithmetic()) return {call(op, &Op::lower, operands)};
    Op rounded = op;
    for_each_field(rounded, [&]<class T>(std::string_view, FieldUse, T& value) {
      if constexpr (std::is_same_v<T, double>) value = Scalar::from_real(*narrow, value).real();
      if constexpr (std::is_same_v<T, std::optional<Scalar>>) value = value ? nearest(*value, *narrow) : value;
    });
    return apply_widened(std::move(rounded), operands, infer(options, operands));
  }

  static std::vector<FieldText> fields(const void* options) {
    std::vector<FieldText> texts;
    for_each_field(unerase(options), [&](std::string_view name, FieldUse use, const auto& value) {
      texts.push_back({name, use, show(value)});
    });
    return texts;
  }

  static std::vector<FieldType> field_types() {
    const Op op{};
    std::vector<FieldType> types;
    for_each_field(op, [&](std::string_view, FieldUse, const auto& value) { types.push_back(field_type(value)); });
    return types;
  }

  static std::string print(const void* options) { return detail::print(fields(options)); }

  static void add_to_key(const void* options, ir::Key& key) {
    for_each_field(unerase(options), [&](std::string_view, FieldUse, const auto& value) { key.add(value); });
  }

  static Op of_kind([[maybe_unused]] int kind) {
    Op op{};
    if constexpr (HasKinds<Op>) op.kind = static_cast<decltype(op.kind)>(kind);
    return op;
  }

  static ir::Operation with_defaults(int kind) { return of_kind(kind); }

  static ir::Operation with_options(int kind, std::span<const NamedOption> options, DynamicSizes dynamic_sizes) {
    Op op = of_kind(kind);
    FieldReader reader(options, dynamic_sizes);
    for_each_field(op, [&](std::string_view name, FieldUse use, auto& value) { reader.read(name, use, value); });
    reader.finish();
    return op;
  }
};

}  // namespace detail

template <class Op>
constexpr Definition define(const Signature& signature = Op::signature, int kind = 0) {
  using E = detail::Erased<Op>;
  return {{signature.name(), E::infer, E::lower, E::print, nullptr, E::add_to_key},
          &signature,
          kind,
          std::is_same_v<typename E::Inferred, std::vector<TensorType>>,
          E::check_webnn,
          E::fields,
          E::field_types,
          E::with_defaults,
          E::with_options};
}

// A definition for each kind of `Op`, from their signatures in the same order.
template <class Op, class Row, size_t count>
constexpr std::array<Definition, count> define_kinds(const std::array<Row, count>& signatures) {
  std::array<Definition, count> definitions{};
  for (size_t kind = 0; kind < count; ++kind) definitions[kind] = define<Op>(signatures[kind], static_cast<int>(kind));
  return definitions;
}

// The definitions of all kinds of one struct, and then `others`.
Family family_of(std::span<const Definition> kinds, const Family& others = {});

}  // namespace weft::ops
