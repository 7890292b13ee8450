// Quantised operators as TOSA's integer ones.
#include <bit>
#include <cmath>
#include <numeric>

#include "base/vectors.h"
#include "export/emit.h"
#include "export/folding.h"
#include "export/integer_product.h"
#include "export/integer_rules.h"
#include "export/qdq.h"
#include "export/rules.h"
#include "formats/tosa/writing/emitter.h"
#include "ops/conversion.h"
#include "ops/fixed_point.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/resampling.h"
#include "passes/byte_tables.h"
#include "passes/canonical.h"

namespace weft::tosa::emitting {
namespace {

using exporter::IntegerProduct;
using ir::Node;
using ir::ScalarOp;
using ir::Value;

// To 256ths. Each exponential is read from a table a byte at a time, with as many bits as leave room for their sum.
Value integer_softmax(const ops::QuantizedValue& x) {
  const ops::Axes last{x.value.rank() - 1};
  const int bits = std::clamp(30 - static_cast<int>(std::bit_width<uint64_t>(x.value.shape().back().force())), 1, 22);
  const Value greatest = ir::apply(ops::Reduce{ops::Reduction::max, last, true}, {x.value});
  const Value places = cast(cast(x.value, int32) - cast(greatest, int32) + 127.0, int8);
  Value powers;
  for (int shift = bits / 8 * 8; shift >= 0; shift -= 8) {
    const Constant table = Constant::generate({int8, {256}}, [&](int64_t index) {
      const int64_t power = std::llround(std::ldexp(std::exp(static_cast<double>(index - 255) * x.scale()), bits));
      return Scalar::from_integer(int8, ((power >> shift) & 255) - 128);
    });
    const Value byte = cast(ir::apply(ops::LookUp{}, {places, literal(x.value.graph(), table)}), int32) + 128.0;
    powers = powers ? powers * 256.0 + byte : byte;
  }
  const Value total = ir::apply(ops::Reduce{ops::Reduction::sum, last, true}, {powers});
  return ops::Rescale{int8, 0, -128}.apply((powers * 256.0 + map(ScalarOp::shift_right, {total, 1.0})) / total, 1.0);
}

// TOSA's CAST of float32 to int8, which rounds to even and saturates.
struct NearestByte {
  static const ir::Definition definition;

  static std::vector<ir::TensorType> infer(ir::Operands operands) { return {{int8, operands[0].shape()}}; }
  static std::vector<Value> lower(ir::Operands operands) {
    return {cast(map(ScalarOp::round_even, operands[0]), int8)};
  }
  static void add_to(ir::Key&) {}
};
constinit const ir::Definition NearestByte::definition = ops::define_internal<NearestByte>("nearest_byte");

// A QuantizeLinear with one scale, as a product, a sum and a cast. The exact quotient would take forty operators, and
// decide only near ties.
Value quantized_roughly(Value exact) {
  const double offset = exact.type() == uint8 ? 128 : 0;
  const Value x = exact.operand(0);
  const Value zero = cast(exact.operand(2), float32) - offset;
  const Value bytes = ir::apply(NearestByte{}, {x * (1.0 / exact.operand(1)) + zero});
  return offset == 0 ? bytes : cast(cast(bytes, int32) + offset, uint8);
}

// A scale that the model computes is rounded itself, so no tie is meant.
bool has_computed_scale(Value value) {
  if (value.as<ops::QuantizeLinear>() == nullptr || !passes::byte_types.contains(value.type())) return false;
  const Value scale = value.operand(1);
  return scale.type() == float32 && same(product(scale.shape()), 1) && scale.depends_on_data() &&
         passes::trace_movement(scale).source.as<ir::Input>() == nullptr;
}

Value lower_quantized(Value value, const ir::Uses&) {
  if (has_computed_scale(value)) return quantized_roughly(value);
  const auto* op = value.as<ops::Quantized>();
  if (op == nullptr) return {};
  if (exporter::is_load(value)) return exporter::spell_out(value);
  if (exporter::is_store(value)) return quantized_roughly(exporter::spell_out(value));
  if (op->operation.as<ops::Softmax>() != nullptr) return integer_softmax(exporter::operand_of(value));
  return op->lower(value.node().operands)[0];
}

// MATMUL takes batches of one size. Weights are better off in a convolution, which has a bias.
Value as_tosa_product(Value value, const ir::Uses&) {
  const Value product = exporter::as_integer_product(value);
  if (!product || has_window(value.node())) return product;
  const auto* gemm = value.as<ops::Gemm>();
  if (value.as<ops::Matmul>() == nullptr &&
      (gemm == nullptr || !gemm->b_transpose || gemm->a_transpose || gemm->alpha != 1 || gemm->beta != 1))
    return {};
  std::vector<Value> operands = product.node().operands;
  const ir::Shape batch(value.shape().begin(), value.shape().end() - 2);
  for (Value& x : std::span(operands).first(2)) {
    const ir::Shape matrix(x.shape().end() - 2, x.shape().end());
    x = gemm != nullptr ? reshape(x, {matrix[0], 1, 1, matrix[1]})
                        : reshape(broadcast(x, joined(batch, matrix)), joined({ir::product(batch)}, matrix));
  }
  const IntegerProduct op =
      gemm != nullptr
          ? IntegerProduct{ops::Conv2d{.input_layout = InputLayout::nhwc, .filter_layout = Conv2dFilterLayout::ohwi},
                           {value.size(0), 1, 1, value.size(1)}}
          : IntegerProduct{ops::Matmul{}, {ir::product(batch), operands[0].size(1), operands[1].size(2)}};
  return reshape(ir::apply(op, operands), value.shape());
}

Handle zero_point(Emitter& out, DataType type, int64_t zero) { return out.number(Scalar::from_integer(type, zero)); }

Handle rescale(Emitter& out, const Node& node) {
  const auto& op = *node.as<ops::Rescale>();
  const Handle x = out.handle(node.operands[0]);
  const bool per_channel = !same(product(node.operands[1].shape()), 1) || !same(product(node.operands[2].shape()), 1);
  const Sizes count{per_channel ? x.shape.back() : 1};
  const auto factors = [&](Value given, DataType type) {
    return out.constant(exporter::fold(broadcast(cast(reshape(given, {product(given.shape())}), type), {count[0]})),
                        count);
  };
  // Rounding twice is an extension, and makes a difference only above a shift of 31.
  const Value longest = reduce(ir::Combiner::max, node.operands[2], ops::axis_range(0, node.operands[2].rank()));
  const bool rounds_twice = op.rounds_twice && exporter::fold(longest).element(0).integer() > 31;
  Handle y = out.apply(
      kind::Rescale{true, rounds_twice ? RoundingMode::double_round : RoundingMode::single_round, per_channel},
      {x, factors(node.operands[1], int32), factors(node.operands[2], int8), zero_point(out, x.type, op.input_zero),
       zero_point(out, op.type, op.output_zero)},
      op.type, x.shape);
  const int64_t low = std::max(op.low, Scalar::lowest(op.type).integer());
  const int64_t high = std::min(op.high, Scalar::highest(op.type).integer());
  if (low == Scalar::lowest(op.type).integer() && high == Scalar::highest(op.type).integer()) return y;
  return out.apply(kind::Clamp{static_cast<double>(low), static_cast<double>(high)}, {y});
}

// Output i lies at (i * d + offset) / n in the input.
Handle resize(Emitter& out, const Node& node) {
  const auto& op = *node.as<ops::ResizeImage>();
  const bool blends = op.mode == InterpolationMode::linear;
  const Handle image = out.handle(node.operands[0]);
  const Sizes shape = sizes_of(node.results[0].shape);
  Sizes ratios;
  Sizes offsets;
  Sizes borders;
  for (const int axis : {1, 2}) {
    const int64_t ends = op.aligns_corners && shape[axis] > 1 && image.shape[axis] > 1 ? 1 : 0;
    const int64_t common = std::gcd(shape[axis] - ends, image.shape[axis] - ends);
    const int64_t n = 2 * (shape[axis] - ends) / common;
    const int64_t d = 2 * (image.shape[axis] - ends) / common;
    // NEAREST rounds, where TensorFlow mostly rounds down.
    const int64_t back = (blends ? op.has_half_pixels : !op.aligns_corners) ? n / 2 : 0;
    ratios.insert(ratios.end(), {n, d});
    offsets.push_back((op.has_half_pixels ? d / 2 : 0) - back);
    borders.push_back((shape[axis] - 1) * d + offsets.back() - (image.shape[axis] - 1) * n);
  }
  Handle y = out.apply(kind::Resize{blends ? ResizeMode::bilinear : ResizeMode::nearest},
                       {image, out.list(ratios), out.list(offsets), out.list(borders)}, blends ? int32 : int8, shape);
  if (!blends) return y;
  const ops::FixedPoint share = ops::FixedPoint::of(1.0 / static_cast<double>(ratios[0] * ratios[2]));
  return out.apply(
      kind::Rescale{},
      {y, out.number(Scalar::from_integer(int32, share.multiplier)),
       out.number(Scalar::from_integer(int8, share.shift)), zero_point(out, int32, 0), zero_point(out, int8, 0)},
      int8, shape);
}

}  // namespace

void lower_quantized_operators(ir::Graph& graph) {
  constexpr exporter::Target windows{has_window, nullptr, InputLayout::nhwc};
  const auto change_layout = [&](Value value, const ir::Uses&) {
    return value.type() == int32 ? exporter::change_layout(value, windows) : Value();
  };
  ir::lower(graph, [](const Node& node) { return node.as<ops::DynamicQuantize>() == nullptr; });
  ir::rewrite(graph,
              std::array{ir::Rule{"lower_quantized", lower_quantized}, ir::Rule{"change_layout", change_layout}});
  ir::rewrite(graph, std::array{ir::Rule{"as_tosa_product", as_tosa_product}});
}

bool has_integer_operator(const Node& node) {
  if (node.as<IntegerProduct>() != nullptr || node.as<NearestByte>() != nullptr) return true;
  if (node.operands.empty() || !node.operands[0]) return false;
  const Value x = node.operands[0];
  if (const auto* op = node.as<ops::Rescale>()) {
    constexpr TypeSet types{int8, int16, int32};
    const bool is_bounded = op->low > INT32_MIN || op->high < INT32_MAX;
    return types.contains(x.type()) && types.contains(op->type) && (x.type() == int8 || op->input_zero == 0) &&
           (op->type == int8 || op->output_zero == 0) && (op->type != int32 || !is_bounded) &&
           std::ranges::all_of(std::span(node.operands).subspan(1),
                               [](Value factor) { return factor.is_constant() && factor.rank() <= 1; });
  }
  if (x.type() != int8) return false;
  // RESIZE's numerators end at 2^11.
  if (node.as<ops::ResizeImage>() != nullptr)
    return (max(node.results[0].shape[1], node.results[0].shape[2]) <= 1024 &&
            x.size(1) < 16 * node.results[0].shape[1] && x.size(2) < 16 * node.results[0].shape[2])
        .is_certain();
  return node.as<ops::LookUp>() != nullptr || node.as<ops::IntegerAverage>() != nullptr;
}

Handle write_integer_operator(Emitter& out, const Node& node) {
  if (node.as<NearestByte>() != nullptr) return out.cast(out.handle(node.operands[0]), int8);
  if (node.as<ops::Rescale>() != nullptr) return rescale(out, node);
  if (node.as<ops::ResizeImage>() != nullptr) return resize(out, node);
  if (node.as<ops::LookUp>() != nullptr)
    return out.apply(kind::Table{}, {out.handle(node.operands[0]), out.handle(node.operands[1])});
  // The functions for floats serve these too, on a node of the same shapes.
  if (const auto* average = node.as<ops::IntegerAverage>()) {
    const Value twin = ir::apply(average->pooling, {cast(node.operands[0], float32)});
    return write_window(out, twin.node(),
                        {out.handle(node.operands[0]),
                         {},
                         {},
                         zero_point(out, int8, average->input_zero),
                         zero_point(out, int8, average->output_zero)});
  }
  const auto zero = [&](IntegerProduct::Operand which) {
    const Value given = node.operands[which];
    return given.is_constant() ? out.number(exporter::fold(given).element(0)) : out.handle(given, {1});
  };
  const Value twin = node.as<IntegerProduct>()->lower(node.operands)[0];
  const Handle a = out.handle(node.operands[IntegerProduct::a]);
  if (twin.as<ops::Matmul>() != nullptr)
    return out.apply(
        kind::MatMul{},
        {a, out.handle(node.operands[IntegerProduct::b]), zero(IntegerProduct::a_zero), zero(IntegerProduct::b_zero)},
        int32, sizes_of(twin.shape()));
  return write_window(out, twin.node(),
                      {a, node.operands[IntegerProduct::b], Value(node).operand(IntegerProduct::bias),
                       zero(IntegerProduct::a_zero), zero(IntegerProduct::b_zero)});
}

}  // namespace weft::tosa::emitting
