#include "backends/cpu/compile/coded_weights.h"

#include <algorithm>

#include "backends/cpu/compile/finished_contract.h"
#include "backends/cpu/compile/peeling.h"
#include "backends/cpu/gemm/packing.h"
#include "base/arithmetic.h"
#include "ir/build.h"
#include "ir/loop_roles.h"
#include "ops/conversion.h"

namespace weft::cpu {
namespace {

using ir::Value;

// The stored weights, and which of their axes the product sums along. They have no third that is longer than 1.
struct Matrix {
  Value stored;  // Of float16, or a DequantizeLinear.
  int depth_axis = -1;
  int column_axis = -1;

  // Those two axes of the weights or of their parameters, in that order.
  Value of(Value tensor) const {
    ir::IndexMap map(tensor.rank(), ir::fixed_index(0));
    map[depth_axis] = ir::loop(0);
    map[column_axis] = ir::loop(1);
    return ir::view(tensor, map, {tensor.size(depth_axis), tensor.size(column_axis)});
  }
};

std::optional<Matrix> find_matrix(Value weights, const ir::Contract& contract) {
  ir::IndexMap map = contract.rhs;
  for (int depth = 0; depth < 8; ++depth, weights = weights.operand(0)) {
    if (const std::optional<ir::IndexMap> movement = map_of_movement(weights)) {
      map = compose(*movement, map);
    } else if (!under_cast(weights) || weights.type() != float32 || weights.operand(0).type() != float16) {
      break;
    }
  }
  Matrix matrix{weights};
  for (int axis = 0; axis < weights.rank(); ++axis) {
    if (same(weights.size(axis), 1)) continue;
    const std::optional<int> loop = map[axis].bare_loop();
    if (!loop || !same(contract.loops.sizes[*loop], weights.size(axis))) return std::nullopt;
    const bool is_reduced = *loop >= contract.loops.rank;
    int& found = is_reduced ? matrix.depth_axis : matrix.column_axis;
    const bool is_bare = is_reduced ? std::ranges::count(contract.lhs, loop, &ir::IndexExpr::bare_loop) == 1
                                    : !mentions(contract.lhs, *loop);
    if (found >= 0 || !is_bare) return std::nullopt;
    found = axis;
  }
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    const bool is_needed = loop >= contract.loops.rank || mentions(contract.rhs, loop);
    if (is_needed && !same(contract.loops.sizes[loop], 1) && !mentions(map, loop)) return std::nullopt;
  }
  return matrix.depth_axis >= 0 && matrix.column_axis >= 0 ? std::optional(matrix) : std::nullopt;
}

// [depth, columns] -> [panels, words, width, terms], filled up with zeros.
Value panels_of(Value matrix, int64_t words, int64_t terms, int64_t width) {
  const int64_t panels = divide_up(matrix.size(1).example(), width);
  const Value whole = pad(matrix, {0, 0}, {words * terms - matrix.size(0), panels * width - matrix.size(1)},
                          Scalar::from_integer(matrix.type(), 0));
  return ir::view(whole, {ir::loop(1) * terms + ir::loop(3), ir::loop(0) * width + ir::loop(2)},
                  {panels, words, width, terms});
}

bool code_integers(const Matrix& matrix, int64_t width, Coding& coding, std::vector<Value>& operands) {
  const Value codes = matrix.of(matrix.stored.operand(0));
  const Value scales = matrix.of(matrix.stored.operand(1));
  const Value zeros = matrix.stored.operand(2);
  if (!TypeSet{int4, uint4, int8, uint8}.contains(codes.type())) return false;
  if (!same(scales.size(1), 1) && !same(scales.size(1), codes.size(1))) return false;
  coding.bits = bit_width(codes.type());
  const int64_t per_word = 32 / coding.bits;
  coding.blocks = scales.size(0).example();
  coding.block = codes.size(0).example() / coding.blocks;
  if (coding.blocks > 1 && coding.block % per_word != 0) return false;
  coding.block = round_up(coding.block, per_word);

  const double offset = TypeSet{int4, int8}.contains(codes.type()) ? 1 << (coding.bits - 1) : 0;
  Value bytes = offset != 0 ? cast(codes, uint8) + offset : cast(codes, uint8);
  if (coding.bits == 4) {
    const ir::Dim pairs = divide_up(bytes.size(0), 2);
    bytes = pad(bytes, {0, 0}, {2 * pairs - bytes.size(0), 0}, Scalar::from_integer(uint8, 0));
    bytes = slice(bytes, 0, 0, pairs, 2) + slice(bytes, 0, 1, pairs, 2) * 16.0;
  }
  operands[FinishedContract::b] = panels_of(bytes, coding.blocks * coding.block / per_word, 4, width);
  const auto parameters = [&](Value rows) {
    return panels_of(broadcast(rows, {coding.blocks, codes.size(1)}), coding.blocks, 1, width);
  };
  operands[FinishedContract::code_scales] = parameters(cast(scales, float32));
  if (const std::optional<int64_t> zero = common_byte(zeros)) {
    coding.zero = static_cast<float>(static_cast<double>(*zero) + offset);
  } else {
    operands[FinishedContract::code_zeros] = parameters(cast(matrix.of(zeros), float32) + offset);
  }
  return true;
}

Value keep_coded(Value value, const Kernels& kernels, bool takes_integers) {
  constexpr int64_t least_side = 16;
  const auto* contract = value.as<ir::Contract>();
  if (contract == nullptr || value.type() != float32) return {};
  const std::optional<Matrix> matrix = find_matrix(value.operand(1), *contract);
  if (!matrix) return {};
  const bool is_quantized = matrix->stored.as<ops::DequantizeLinear>() != nullptr;
  if ((is_quantized ? !takes_integers : matrix->stored.type() != float16) || !matrix->stored.is_constant()) return {};
  const int64_t depth = matrix->stored.size(matrix->depth_axis).example();
  const int64_t columns = matrix->stored.size(matrix->column_axis).example();
  if (std::min(depth, columns) < least_side) return {};

  const int64_t width = panel_width(kernels, columns);
  Coding coding{.block = depth};
  std::vector<Value> operands(FinishedContract::operand_count);
  operands[FinishedContract::a] = value.operand(0);
  if (!is_quantized) {
    operands[FinishedContract::b] = panels_of(matrix->of(matrix->stored), depth, 1, width);
  } else if (!code_integers(*matrix, width, coding, operands)) {
    return {};
  }
  return ir::apply(FinishedContract{.contract = *contract, .coding = coding}, std::move(operands));
}

}  // namespace

ir::Rule keep_weights_coded(const Kernels& kernels, bool takes_integers) {
  return {"keep_weights_coded", [&kernels, takes_integers](Value value, const ir::Uses&) {
            return keep_coded(value, kernels, takes_integers && value.node().sensitivity != ir::Sensitivity::direct);
          }};
}

}  // namespace weft::cpu
