// A .tflite file once it is verified: every index is in range, and every constant has its data.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/constant.h"
#include "formats/tflite/schema.h"
#include "ir/packing.h"
#include "weft/quantization.h"

namespace weft::tflite {

inline constexpr int absent = -1;

struct Tensor {
  enum class Kind { plain, complex, resource };

  Port port{};                   // A complex tensor has the type of its parts.
  std::vector<int64_t> shape{};  // With an example for each dynamic size.
  Kind kind = Kind::plain;
  Quantization quantization{};
  const wire::Blocks* blocks = nullptr;
  std::optional<ir::PackedConstant> data{};
  int variable = absent;     // The state that it is, or that a resource names.
  int last_reader = absent;  // An operator. One past the last for an output.
};

struct Operator {
  Builtin code = Builtin::CUSTOM;
  std::string_view type{};  // "CONV_2D", or a custom operator's own name.
  const wire::Operator* table = nullptr;
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<int> intermediates{};
  std::vector<int> subgraphs{};  // That it calls.
  std::span<const uint8_t> custom_fields{};
};

struct Subgraph {
  std::vector<Tensor> tensors{};
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<Operator> operators{};
  bool uses_variables = false;  // Also through those that it calls.

  // An operator has no name, so it goes by that of its first result.
  std::string_view label(const Operator& op) const {
    return op.outputs.empty() ? "" : std::string_view(tensors[op.outputs[0]].port.name);
  }
};

struct Signature {
  std::string name{};
  int subgraph = 0;
  // In the subgraph's order, and under the signature's names if it has any.
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
};

struct Variable {
  std::string name;
  Constant first;
};

// It points into the file's bytes.
struct Network {
  std::string_view description{};
  std::vector<Subgraph> subgraphs{};
  std::vector<Signature> signatures{};  // At least one. The first is the default.
  std::vector<Variable> variables{};
  std::vector<std::string> unsupported{};  // Types and encodings. Operators are for the tracer to judge.
  int64_t parameters = 0;
  int64_t parameter_bytes = 0;
};

// Gives a constant that holds a part of the file.
using KeepData = std::function<Constant(OperandDescriptor, std::span<const std::byte>)>;

// parser.cc. The bytes must be aligned to 8.
Network parse(std::span<const std::byte> bytes, const KeepData& keep);

// sparse.cc. `stored` has the elements that are not left out.
Constant densified(const OperandDescriptor& descriptor, const wire::Sparsity& sparsity,
                   std::span<const std::byte> stored);

// The elements of a list that may be absent, or not aligned.
template <class To, class From>
std::vector<To> elements_of(const flatbuffers::Vector<From>* list) {
  std::vector<To> all(list != nullptr ? list->size() : 0);
  for (size_t index = 0; index < all.size(); ++index) {
    From element{};
    std::memcpy(&element, list->Data() + index * sizeof(From), sizeof(From));
    all[index] = static_cast<To>(element);
  }
  return all;
}

}  // namespace weft::tflite
