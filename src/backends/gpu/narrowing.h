// Where a plan may round float32 to a narrow float: to store a value in less memory, or to feed the tensor cores.
#pragma once

#include <optional>

#include "backends/gpu/formula.h"
#include "ir/rewrite.h"
#include "weft/precision.h"

namespace weft::gpu {

// Which results are stored as the narrow floats that the model declares them to be, where it lets them be wider.
enum class Rounding : uint8_t { as_declared, none };

class Narrowing {
 public:
  Narrowing(const ir::Graph& graph, const ir::Uses& uses, Precision precision, Rounding rounding);

  // The narrow float to which it may be rounded, or else its own type.
  DataType declared_type(ir::Value value) const;
  // That, unless the formula that computes it is only a narrow float that was widened.
  DataType stored_type(ir::Value value, const Formula& formula) const;

  // Each is a Step's factor_type.
  static std::optional<DataType> for_matmul(const Formula& left, const Formula& right);
  std::optional<DataType> for_codes(const Formula& activations, const Formula& scales) const;
  std::optional<DataType> for_attention(ir::Value result, const Formula& query, const Formula& key,
                                        const Formula& value) const;

 private:
  bool may_round(ir::Value value) const;
  bool is_rounded_to(ir::Value value, DataType type) const;
  std::optional<DataType> by_precision() const;

  const ir::Uses& uses_;
  Precision precision_;
  Rounding rounding_;
  ir::ValueTable<ir::Value> last_readers_;
};

}  // namespace weft::gpu
