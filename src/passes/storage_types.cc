#include "passes/storage_types.h"

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "base/arithmetic.h"
#include "base/format.h"
#include "ir/build.h"
#include "ir/loop_roles.h"
#include "ops/block_codes.h"
#include "ops/conversion.h"
#include "passes/canonical.h"
#include "passes/maps.h"

namespace weft::passes {
namespace {

using ir::Value;

// Smaller weights are not worth a kernel of their own.
constexpr int64_t least_side = 16;

// Whether the movement would give the same values from a source of another float type.
bool pads_with_zeros(const Moved& moved) {
  return std::ranges::all_of(moved.steps, [](Value step) {
    const auto* view = step.as<ir::View>();
    return view == nullptr || !view->padding || *view->padding == Scalar::from_real(float32, 0);
  });
}

Value move_alike(Value source, const Moved& moved) {
  for (const Value step : moved.steps) {
    const auto* view = step.as<ir::View>();
    const auto padding =
        view != nullptr && view->padding ? std::optional(view->padding->cast(source.type())) : std::nullopt;
    source = view != nullptr ? ir::view(source, view->map, view->shape, padding) : reshape(source, step.shape());
  }
  return source;
}

Value in_float32(ir::Contract contract, Value a, Value b) {
  contract.types = {float32, float32};
  return ir::apply(std::move(contract), {a, b});
}

bool is_large_matmul(const ir::Contract& contract) {
  const auto slides = [&](const ir::Window& window) { return !same(contract.loops.sizes[window.filter_loop], 1); };
  int64_t n = 1;
  int64_t k = 1;
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    if (!mentions(contract.rhs, loop)) continue;
    if (loop >= contract.loops.rank) k *= contract.loops.sizes[loop].example();
    if (loop < contract.loops.rank && !mentions(contract.lhs, loop)) n *= contract.loops.sizes[loop].example();
  }
  return std::min(n, k) >= least_side && std::ranges::none_of(find_windows(contract.lhs, contract.loops), slides);
}

// Quantised weights as one matrix.
struct Matrix {
  Value dequantized;
  int k_axis = -1;
  int n_axis = -1;

  // [N, K] of the codes, or [N, blocks] of their parameters.
  Value operand(size_t number) const {
    const Value tensor = dequantized.operand(number);
    ir::IndexMap map(tensor.rank(), ir::fixed_index(0));
    map[n_axis] = ir::loop(0);
    map[k_axis] = ir::loop(1);
    return ir::view(tensor, map, {tensor.size(n_axis), tensor.size(k_axis)});
  }
};

// Nothing unless the weights have two axes longer than 1, each of which is the whole of one loop.
std::optional<Matrix> find_matrix(Value weights, const ir::Contract& contract) {
  ir::IndexMap map = contract.rhs;
  for (;; weights = weights.operand(0)) {
    if (const std::optional<ir::IndexMap> movement = map_of_movement(weights)) {
      map = compose(*movement, map);
    } else if (!under_cast(weights) || weights.type() != float32 || weights.operand(0).type() != float16) {
      break;
    }
  }
  if (weights.as<ops::DequantizeLinear>() == nullptr && weights.as<ops::DequantizeBlocks>() == nullptr)
    return std::nullopt;
  Matrix matrix{weights};
  for (int axis = 0; axis < weights.rank(); ++axis) {
    if (same(weights.size(axis), 1)) continue;
    const std::optional<int> loop = map[axis].bare_loop();
    if (!loop || !same(contract.loops.sizes[*loop], weights.size(axis))) return std::nullopt;
    const bool is_reduced = *loop >= contract.loops.rank;
    int& found = is_reduced ? matrix.k_axis : matrix.n_axis;
    const bool is_bare = is_reduced ? std::ranges::count(contract.lhs, loop, &ir::IndexExpr::bare_loop) == 1
                                    : !mentions(contract.lhs, *loop);
    if (found >= 0 || !is_bare) return std::nullopt;
    found = axis;
  }
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    const bool is_needed = loop >= contract.loops.rank || mentions(contract.rhs, loop);
    if (is_needed && !same(contract.loops.sizes[loop], 1) && !mentions(map, loop)) return std::nullopt;
  }
  return matrix.k_axis >= 0 && matrix.n_axis >= 0 ? std::optional(matrix) : std::nullopt;
}

constexpr std::string_view splits_a_word = "a block is not a whole number of 32-bit words";

Value decline(Value value, std::string_view reason) { return ir::decline(value, "choose_storage_types", reason); }

// `scales` and `zeros` broadcast to [N, blocks], and the zeros are those of codes that were `offset` lower.
Value weight_only(Value value, WeightOnlyContract op, Value bytes, Value scales, Value zeros, double offset) {
  const std::optional<int64_t> zero = zeros && !is_float(zeros.type()) ? common_byte(zeros) : std::nullopt;
  if (zero) op.zero = static_cast<float>(static_cast<double>(*zero) + offset);
  const bool has_zeros = zeros && !zero;
  const bool zeros_fit = !has_zeros || bit_width(zeros.type()) <= 8 || zeros.type() == float16;
  const DataType type = scales.type() == float16 && zeros_fit ? float16 : float32;
  const auto by_block = [&](Value parameters) {
    return broadcast(cast(parameters, type), {bytes.size(0), scales.size(1)});
  };
  return ir::apply(
      op, {value.operand(0), bytes, by_block(scales), has_zeros ? by_block(cast(zeros, float32) + offset) : Value()});
}

Value keep_blocks(Value value, const Matrix& matrix) {
  const Value weights = matrix.dequantized;
  const auto& blocks = *weights.as<ops::DequantizeBlocks>();
  if (matrix.k_axis == 0) return decline(value, "blocks run along N");
  const int64_t block = weights.operand(0).size(1).example() * 8 / blocks.bits / weights.operand(1).size(1).example();
  if (block * blocks.bits % 32 != 0) return decline(value, splits_a_word);
  const auto middle = static_cast<float>(1 << (blocks.bits - 1));
  return weight_only(value, {*value.as<ir::Contract>(), blocks.bits, middle, block, blocks.allows_int8_activations},
                     weights.operand(0), weights.operand(1), weights.operand(2), 0);
}

Value keep_quantized(Value value, const Matrix& matrix) {
  if (matrix.dequantized.as<ops::DequantizeBlocks>() != nullptr) return keep_blocks(value, matrix);
  const Value codes = matrix.operand(0);
  const Value scales = matrix.operand(1);
  if (!TypeSet{int4, uint4, int8, uint8}.contains(codes.type()))
    return decline(value, "the codes have more than 8 bits");
  if (!same(scales.size(0), 1) && !same(scales.size(0), codes.size(0))) return decline(value, "blocks run along N");
  WeightOnlyContract op{*value.as<ir::Contract>(), bit_width(codes.type())};
  const int64_t per_word = 32 / op.bits;
  const int64_t blocks = scales.size(1).example();
  op.block = codes.size(1).example() / blocks;
  if (blocks > 1 && op.block % per_word != 0) return decline(value, splits_a_word);
  op.block = round_up(op.block, per_word);

  // Signed codes become unsigned: int4's -8 to 7 are stored as 0 to 15, and the zero point moves with them.
  const double offset = TypeSet{int4, int8}.contains(codes.type()) ? 1 << (op.bits - 1) : 0;
  Value bytes = offset != 0 ? cast(codes, uint8) + offset : cast(codes, uint8);
  bytes = pad(bytes, {0, 0}, {0, blocks * op.block - bytes.size(1)}, Scalar::from_integer(uint8, 0));
  if (op.bits == 4) {
    const ir::Dim pairs = bytes.size(1) / 2;
    bytes = slice(bytes, 1, 0, pairs, 2) + slice(bytes, 1, 1, pairs, 2) * 16.0;
  }
  return weight_only(value, op, bytes, scales, matrix.operand(2), offset);
}

class StorageTypes {
 public:
  explicit StorageTypes(StorageOptions options) : options_(std::move(options)) {}

  Value operands(Value value) {
    const auto* contract = value.as<ir::Contract>();
    if (contract == nullptr || contract->types || value.type() != float32 || !value.operand(1).is_constant()) return {};
    const Moved weights = trace_movement(value.operand(1));
    if (!pads_with_zeros(weights)) return {};
    const Value stored = under_cast(weights.source);
    if (const Value depthwise = with_bfloat16_image(value, *contract)) return depthwise;
    const bool keeps = is_large_matmul(*contract);

    if (const std::optional<Matrix> matrix = keeps ? find_matrix(value.operand(1), *contract) : std::nullopt) {
      if (value.is_constant()) return {};  // It will be folded, and its weights never kept.
      const bool may = options_.allows_weight_only && value.node().sensitivity != ir::Sensitivity::direct;
      const Value kept = may ? keep_quantized(value, *matrix) : decline(value, "its rounding must be the model's own");
      if (kept) return kept;
    } else if (keeps && stored && stored.type() == float16) {
      return in_float32(*contract, value.operand(0), move_alike(stored, weights));
    }
    const Moved activations = trace_movement(value.operand(0));
    if (options_.prefers_bfloat16 && options_.prefers_bfloat16(*contract) && !value.operand(0).is_constant() &&
        pads_with_zeros(activations)) {
      return in_float32(*contract, in_bfloat16(activations), in_bfloat16(weights));
    }
    return keeps && stored && stored.type() == bfloat16
               ? in_float32(*contract, value.operand(0), move_alike(stored, weights))
               : Value();
  }

  static Value result(Value value, const ir::Uses& uses) {
    const Value sums = is_narrow_float(value.type()) ? under_cast(value) : Value();
    if (!sums || sums.as<ir::Contract>() == nullptr || sums.type() != float32 || !uses.is_single(sums)) return {};
    ir::Contract contract = *sums.as<ir::Contract>();
    contract.types = {float32, value.type()};
    return ir::apply(std::move(contract), sums.node().operands);
  }

  // A residual reads the copy that was rounded for a gemm, which is then the only one that is stored.
  Value residual(Value value) const {
    if (value.as<ir::Map>() == nullptr || casts_.empty()) return {};
    std::vector<Value> operands = value.node().operands;
    for (Value& operand : operands) {
      const auto found = casts_.find(operand);
      if (found != casts_.end() && follows_bfloat16_gemm(operand)) operand = cast(found->second, float32);
    }
    return operands != value.node().operands ? ir::apply(*value.as<ir::Map>(), std::move(operands)) : Value();
  }

 private:
  // Whether it could be the epilogue of one.
  static bool follows_bfloat16_gemm(Value value, int distance = 6) {
    if (value.as<ir::Contract>() != nullptr) return value.operand(1).type() == bfloat16;
    const auto follows = [&](Value operand) { return follows_bfloat16_gemm(operand, distance - 1); };
    return distance > 0 && value.type() == float32 && (value.as<ir::Map>() || value.as<ir::Reshape>()) &&
           std::ranges::any_of(value.node().operands, follows);
  }

  // A depthwise convolution widens its image as it reads it, if that is bfloat16 or comes from a gemm of them.
  Value with_bfloat16_image(Value value, const ir::Contract& contract) {
    const std::optional<ir::ConvolutionRoles> roles = infer_convolution(contract);
    const auto size_of = [&](const std::vector<int>& loops) { return ir::size_of(contract.loops.sizes, loops); };
    if (!roles || roles->depth.size() != 1 || !(size_of(roles->depth) > 1).is_certain() ||
        !same(size_of(roles->input_channel) * size_of(roles->output_channel), 1))
      return {};
    const Moved image = trace_movement(value.operand(0));
    const Value stored = under_cast(image.source);
    if (!pads_with_zeros(image)) return {};
    if (stored && stored.type() == bfloat16) return in_float32(contract, move_alike(stored, image), value.operand(1));
    return options_.prefers_bfloat16 && follows_bfloat16_gemm(image.source)
               ? in_float32(contract, in_bfloat16(image), value.operand(1))
               : Value();
  }

  // The cast goes before any movement, where it can join the map that made the tensor.
  Value in_bfloat16(const Moved& operand) {
    Value& rounded = casts_[operand.source];
    if (!rounded) rounded = cast(operand.source, bfloat16);
    return move_alike(rounded, operand);
  }

  StorageOptions options_;
  std::unordered_map<Value, Value> casts_;
};

const WeightOnlyContract& unerase(const void* options) { return *static_cast<const WeightOnlyContract*>(options); }

}  // namespace

constinit const ir::Definition WeightOnlyContract::definition{
    "weight_only_contract",
    [](const void* options, ir::Operands) {
      return std::vector<ir::TensorType>{{float32, unerase(options).contract.loops.result_shape()}};
    },
    nullptr,
    [](const void* options) {
      const auto& [contract, bits, zero, block, allows_int8_a] = unerase(options);
      return format("{}, {} bits less {} in blocks of {}{}", ir::Contract::definition.print(&contract), bits,
                    Scalar::from_real(float32, zero), block, allows_int8_a ? ", by int8" : "");
    },
    nullptr,
    [](const void* options, ir::Key& key) {
      const auto& [contract, bits, zero, block, allows_int8_a] = unerase(options);
      key.add(ir::Operation(contract), bits, zero, block, allows_int8_a);
    }};

ir::Rule choose_storage_types(StorageOptions options) {
  return {"choose_storage_types",
          [pass = std::make_shared<StorageTypes>(std::move(options))](Value value, const ir::Uses& uses) {
            if (value.as<ir::Contract>() != nullptr) return pass->operands(value);
            return value.type() == float32 ? pass->residual(value) : StorageTypes::result(value, uses);
          }};
}

}  // namespace weft::passes
