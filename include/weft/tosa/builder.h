// Writing a .tosa file, operator by operator.
//
//   tosa::Builder builder;
//   builder.input({"x", DType::fp32, {1, 8}});
//   builder.add(kind::ReduceSum{.axis = 1}, {"x"}, {{"y", DType::fp32, {1, 1}}});
//   builder.output("y");
//   const std::vector<std::byte> file = builder.build();
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/export.h"
#include "weft/tosa/attributes.h"
#include "weft/tosa/target.h"

namespace weft::tosa {

// A tensor or, with the type `shape` and one size, a list of sizes.
struct Declaration {
  std::string name{};
  DType type = DType::unknown;
  std::vector<int32_t> shape{};
  std::span<const std::byte> data{};  // Of a constant or a variable: exactly its elements, as a file holds them.
};

// The same calls give the same bytes, stamped 1.0.0. Each call copies what it is given. Errors that one call can see
// are thrown by it, and change nothing; the rest are thrown by `build`.
class WEFT_API Builder {
 public:
  // Starts in the region "main".
  Builder();
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  // Directs the calls that follow to a region of one block, which is made if it is new.
  void region(std::string_view name);

  // Both are positional. These and the others that declare one thing give back its name.
  std::string input(const Declaration& tensor);
  void output(std::string_view name);

  // Adds an operator, and declares its outputs, except one that is a variable.
  void add(const OperatorKind& kind, const std::vector<std::string>& inputs, const std::vector<Declaration>& outputs);

  // Short for adding kind::Const and kind::ConstShape.
  std::string constant(const Declaration& tensor);
  std::string shape(std::string name, const std::vector<int64_t>& values);

  // State that lasts between runs. kind::VariableRead takes it as its input, and kind::VariableWrite gives it as its
  // output. Each region that uses it declares it.
  std::string variable(const Declaration& tensor);

  // The file, once it is found valid for `target`. The builder cannot be used again.
  std::vector<std::byte> build(const Target& target = Target::all());

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace weft::tosa
