// MLIR text as a tree of operations, which is the same for their generic and custom forms.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/tosa/text/scanner.h"
#include "weft/tosa/op.h"

namespace weft::tosa::text {

// A tensor, a !tosa.shape, or a bare element type.
struct Type {
  Scanner place;
  DType element = DType::unknown;  // Unknown if TOSA 1.0 has nothing like it.
  std::vector<int32_t> shape{};
  bool is_unsigned = false;
  bool is_int64 = false;  // Its element is int32, which holds whatever ARGMAX gives.
  bool is_unranked = false;
  std::optional<Scanner> quantization{};  // In a !quant.uniform, after the storage type.
};

// Where each value starts. It is read only if it is needed, so any dialect may annotate an operation.
using Attributes = std::map<std::string, Scanner, std::less<>>;

struct ValueName {
  Scanner place;
  std::string_view name;
  int64_t number = 0;  // Of a use, `%3#1`, which result; of a definition, `%3:2`, how many.
};

struct Operation;

struct Scope {
  std::vector<ValueName> arguments{};
  std::vector<Type> argument_types{};
  std::vector<Operation> operations;  // An initializer would need the type to be complete.
};

struct Operation {
  Scanner place;
  std::string name{};
  std::vector<ValueName> results{};
  std::vector<ValueName> operands{};
  std::vector<Type> operand_types{};
  std::vector<Type> result_types{};
  Attributes attributes{};
  std::vector<Scope> regions{};
  // Of a function, one for each argument and result.
  std::vector<Attributes> argument_attributes{};
  std::vector<Attributes> result_attributes{};
};

class Syntax {
 public:
  // Refuses an operation of another dialect by its name.
  explicit Syntax(Scanner scanner);

  // The functions and variables of all modules.
  const std::vector<Operation>& operations() const { return operations_; }

  Type type(Scanner& in) const;
  // Takes `{a = 1, b}`.
  Attributes dictionary(Scanner& in) const;
  // At the string that holds a dense_resource, or null.
  const Scanner* resource(const std::string& name) const;

 private:
  class Reader;

  void element_type(Scanner& in, Type& type) const;
  // Takes an attribute's value, and gives where it or its alias's starts.
  Scanner value(Scanner& in) const;

  std::vector<Operation> operations_;
  std::unordered_map<std::string_view, Scanner> aliases_;
  std::unordered_map<std::string_view, Type> type_aliases_;
  std::unordered_map<std::string, Scanner> resources_;
};

}  // namespace weft::tosa::text
