// What operators are made of. An operator is one struct, whose members are its options, and which has:
//
//   signature    its name and operands;
//   fields       all its options under their WebNN names, if it has any;
//   infer        checks Arguments that already fit the signature, and gives a Shape (with the first operand's type), a
//                TensorType, or several;
//   check_webnn  refuses what only the IR allows, if there is any such thing; runs after `infer`;
//   lower        computes the results from simpler operators and primitives;
//   definition   all of these with the type erased, made by define.h.
//
// A struct that serves several operators has a member `kind`, and a method `definition` that gives that kind's. Either
// way it converts to an ir::Operation:
//
//   const Value y = ir::apply(ops::Gemm{.b_transpose = true}, {x, weights, bias});
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"
#include "ops/signature.h"

namespace weft {
struct NamedOption;
}

namespace weft::ops {

using ir::Dim;
using ir::Operands;
using ir::Shape;
using ir::TensorType;
using ir::Value;

using Axes = std::vector<int>;
using Integers = std::vector<int64_t>;

// An operand with its name in the signature.
struct Argument : Value {
  std::string_view name;
};

// "filter (float32[64,3,7,7])"
std::string to_string(const Argument& argument);

enum class FieldUse {
  option,    // Has a default.
  argument,  // Must be given.
  internal,  // For readers; not part of WebNN.
};

template <class Op, class T>
struct Field {
  constexpr Field(std::string_view name, T Op::* member, FieldUse use = FieldUse::option)
      : name(name), member(member), use(use) {}

  std::string_view name;
  T Op::* member;
  FieldUse use;
};

// What a field takes when it is given by name.
struct FieldType {
  enum class Entry { truth, integer, number, size, data_type, word };
  enum class Form { single, list, count_or_list };

  Entry entry;
  Form form = Form::single;
  std::vector<std::string_view> words{};  // That an entry may be.
};

struct FieldText {
  std::string_view name;
  FieldUse use;
  std::string value;  // Empty if the field is absent.
};

// Gives the size of the dynamic dimension that has a name.
using DynamicSizes = FunctionRef<Dim(const std::string&)>;

struct Definition : ir::Definition {
  const Signature* signature;
  int kind;
  bool gives_list;  // Its results are a list, even when there is only one.
  // Throws if WebNN forbids what `infer` has accepted.
  void (*check_webnn)(const void* options, Operands operands);
  std::vector<FieldText> (*fields)(const void* options);
  std::vector<FieldType> (*field_types)();  // In the same order.
  ir::Operation (*with_defaults)(int kind);
  // Throws if an option is unknown, missing or of the wrong kind.
  ir::Operation (*with_options)(int kind, std::span<const NamedOption> options, DynamicSizes dynamic_sizes);
};

// The definition of an internal operator that has `infer`, `lower` and `add_to`, and no signature.
template <class Op>
constexpr ir::Definition define_internal(std::string_view name) {
  return {name,
          [](const void* op, Operands operands) { return static_cast<const Op*>(op)->infer(operands); },
          [](const void* op, Operands operands) { return static_cast<const Op*>(op)->lower(operands); },
          [](const void*) { return std::string(); },
          nullptr,
          [](const void* op, ir::Key& key) { static_cast<const Op*>(op)->add_to(key); }};
}

// The definitions in one file.
using Family = std::vector<const Definition*>;

}  // namespace weft::ops
