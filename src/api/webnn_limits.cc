#include "api/webnn_limits.h"

#include <limits>

#include "api/state.h"
#include "base/budget.h"
#include "base/error.h"
#include "ops/catalog.h"
#include "weft/context.h"

namespace weft {
namespace {

constexpr int64_t max_count = std::numeric_limits<int32_t>::max();

OperandLimits make_limits(std::string_view name, TypeSet types, ops::RankRange ranks) {
  OperandLimits limits{std::string(name), {}, ranks.min, ranks.max};
  for (const DataType type : all_data_types) {
    if (types.contains(type)) limits.data_types.push_back(type);
  }
  return limits;
}

}  // namespace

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
