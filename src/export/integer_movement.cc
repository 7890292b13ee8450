// Conversions between bytes and floats, and moving them across the operators that compute nothing.
#include <algorithm>
#include <cmath>

#include "export/emit.h"
#include "export/folding.h"
#include "export/integer_rules.h"
#include "export/qdq.h"
#include "export/rules.h"
#include "ops/activation.h"
#include "ops/conversion.h"
#include "ops/elementwise.h"
#include "ops/fixed_point.h"
#include "ops/resampling.h"
#include "passes/byte_tables.h"

namespace weft::exporter {
namespace {

using ir::Value;
using ops::Quantized;
using ops::QuantizedValue;

const Quantized* as_conversion(Value value) {
  const auto* op = value.as<Quantized>();
  return op != nullptr && op->operation.definition().name == "identity" ? op : nullptr;
}

Quantized conversion_to(DataType type, const Quantization& result = {}) {
  return {ops::elementwise("identity"), type, result};
}

Quantization flipped(Quantization quantization, DataType to) {
  for (int64_t& zero : quantization.zero_points) zero += to == uint8 ? 128 : -128;
  return quantization;
}

bool is_flip(Value value) {
  const Quantized* op = as_conversion(value);
  return op != nullptr && !is_load(value) && !is_store(value) && op->type != value.operand(0).type() &&
         op->result == flipped(op->quantizations[0], op->type) && op->bounds == ops::Bounds();
}

// The operands that a movement takes its elements from.
ir::Operands moved_operands(const ir::Node& node) {
  return std::span(node.operands).first(node.as<ir::Concat>() != nullptr ? node.operands.size() : 1);
}

// The same movement of other elements. A padding becomes what `convert` makes of it, unless that is nothing.
Value move_others(const ir::Node& node, std::vector<Value> others, FunctionRef<std::optional<Scalar>(Scalar)> convert) {
  others.insert(others.end(), node.operands.begin() + std::ssize(others), node.operands.end());
  const auto* view = node.as<ir::View>();
  if (view == nullptr || !view->padding) return ir::apply(node.operation, std::move(others));
  const std::optional<Scalar> padding = convert(*view->padding);
  return padding ? ir::view(others[0], view->map, view->shape, padding) : Value();
}

std::optional<ops::Bounds> bounds_of(Value value) {
  if (value.node().name() == "relu") return ops::Bounds{.low = 0};
  const auto* clamp = value.as<ops::Clamp>();
  if (clamp == nullptr) return std::nullopt;
  const auto bound = [](const std::optional<Scalar>& given, float otherwise) {
    return given && !std::isnan(given->real()) ? static_cast<float>(given->cast(float32).real()) : otherwise;
  };
  return ops::Bounds{bound(clamp->min_value, ops::Bounds().low), bound(clamp->max_value, ops::Bounds().high)};
}

Value hasten(Value value, const ir::Uses& uses) {
  if (!is_store(value)) return {};
  const Value real = value.operand(0);
  Quantized store = *value.as<Quantized>();
  if (const std::optional<ops::Bounds> inner = bounds_of(real); inner && inner->low <= inner->high) {
    const auto [low, high] = store.bounds;
    store.bounds = {std::clamp(inner->low, low, high), std::clamp(inner->high, low, high)};
    return store.apply({{real.operand(0)}});
  }
  if (!uses.is_single(real) || !moves_elements(real.node()) || real.as<ir::Gather>() != nullptr) return {};
  std::vector<Value> stored;
  for (const Value part : moved_operands(real.node())) stored.push_back(store.apply({{part}}));
  return move_others(real.node(), stored, [&](Scalar padding) {
    const float bounded = std::clamp(static_cast<float>(padding.real()), store.bounds.low, store.bounds.high);
    return Scalar::from_real(store.type,
                             double{std::nearbyint(bounded / store.result.scales[0])} + store.result.zero_points[0]);
  });
}

}  // namespace

bool is_load(Value value) { return as_conversion(value) != nullptr && is_float(value.type()); }
bool is_store(Value value) { return as_conversion(value) != nullptr && is_float(value.operand(0).type()); }

bool moves_elements(const ir::Node& node) {
  const auto* resize = node.as<ops::ResizeImage>();
  const std::string_view name = node.name();
  return node.as<ir::View>() || node.as<ir::Reshape>() || node.as<ir::Concat>() || node.as<ir::Gather>() ||
         name == "maxPool2d" || name == "reduceMax" || name == "reduceMin" ||
         (resize != nullptr && resize->mode == InterpolationMode::nearest_neighbor);
}

QuantizedValue operand_of(Value value) { return value.as<Quantized>()->operand(value.node().operands, 0); }

QuantizedValue as_type(const QuantizedValue& x, DataType type) {
  if (x.value.type() == type) return x;
  const Quantization result = flipped(x.quantization, type);
  if (x.value.is_constant()) return {cast(cast(x.value, int32) + (type == uint8 ? 128.0 : -128.0), type), result};
  return {conversion_to(type, result).apply({x}), result};
}

Value requantized(const QuantizedValue& x, const Quantized& store) {
  const bool is_whole =
      store.limits() == std::pair(Scalar::lowest(store.type).integer(), Scalar::highest(store.type).integer());
  const QuantizedValue alike = as_type(x, store.type);
  if (is_whole && alike.quantization == store.result) return alike.value;
  Quantized signed_store = store;
  signed_store.type = int8;
  if (store.type == uint8) signed_store.result = flipped(store.result, int8);
  return as_type({signed_store.apply({as_type(x, int8)}), signed_store.result}, store.type).value;
}

Value as_load_or_store(Value value) {
  const bool loads = value.as<ops::DequantizeLinear>() != nullptr;
  const std::optional<Quantization> quantization = quantization_of(value.node());
  if (!quantization || quantization->scales.size() > 1 ||
      !passes::byte_types.contains((loads ? value.operand(0) : value).type()))
    return {};
  // Weights that are quantised as the model runs.
  if (!loads && value.is_constant()) return literal(value.graph(), fold(value));
  return loads ? conversion_to(float32).apply({{value.operand(0), *quantization}})
               : conversion_to(value.type(), *quantization).apply({{value.operand(0)}});
}

Value delay_conversion(Value value) {
  const ir::Node& node = value.node();
  const auto* position = node.as<ops::ArgMinMax>();
  if (position != nullptr && (is_load(value.operand(0)) || is_flip(value.operand(0))))
    return ir::apply(*position, {value.operand(0).operand(0)});
  if (!moves_elements(node) || (!is_load(value.operand(0)) && !is_flip(value.operand(0)))) return {};
  const Quantized& first = *value.operand(0).as<Quantized>();
  const QuantizedValue stored = operand_of(value.operand(0));
  std::vector<Value> parts;
  for (const Value part : moved_operands(node)) {
    if (!is_flip(part) && !(is_load(part) && operand_of(part).quantization == stored.quantization)) return {};
    if (part.operand(0).type() != stored.value.type()) return {};
    parts.push_back(part.operand(0));
  }
  const Value moved = move_others(node, parts, [&](Scalar padding) {
    const double steps =
        is_float(first.type) ? padding.real() / stored.scale() : padding.real() - first.result.zero_points[0];
    const Scalar byte = Scalar::from_real(stored.value.type(), steps + stored.zero());
    return byte.real() == steps + stored.zero() ? std::optional(byte) : std::nullopt;
  });
  return moved ? first.apply({{moved, stored.quantization}}) : moved;
}

const ir::Rule hasten_store{"hasten_store", hasten};

Value join_conversions(Value value) {
  if (!is_flip(value) && !is_load(value)) return {};
  const Value inner = value.operand(0);
  if (is_load(value)) {
    const auto other = [&] {
      return QuantizedValue{inner.operand(0), flipped(operand_of(value).quantization, inner.operand(0).type())};
    };
    return is_flip(inner) ? conversion_to(float32).apply({other()}) : Value();
  }
  if (is_flip(inner)) return inner.operand(0);
  if (!is_store(inner)) return {};
  Quantized store = *inner.as<Quantized>();
  store.result = flipped(store.result, value.type());
  store.type = value.type();
  return store.apply({{inner.operand(0)}});
}

Value sink_quantized_transpose(Value value) {
  const auto* op = value.as<Quantized>();
  if ((op == nullptr && value.as<ops::LookUp>() == nullptr) || is_load(value) || is_store(value) || is_flip(value))
    return {};
  const ir::Operands operands = value.node().operands;
  const auto found = std::ranges::find_if(
      operands, [&](Value x) { return x && x.depends_on_data() && x.rank() >= value.rank() && as_transpose(x); });
  if (found == operands.end()) return {};
  const ops::Axes order = *as_transpose(*found);
  const auto restored = [&](Value result, const ir::Shape& shape) { return view(result, ir::loop_map(order), shape); };
  if (op == nullptr) return restored(ir::apply(ops::LookUp{}, {found->operand(0), operands[1]}), value.shape());

  Quantized moved = *op;
  if (const auto* reduce = op->operation.as<ops::Reduce>()) {
    ops::Axes axes;
    const ops::Axes reduced = reduce->axes.value_or(ops::axis_range(0, found->rank()));
    for (int axis = 0; axis < found->rank(); ++axis) {
      if (std::ranges::count(reduced, order[axis]) > 0) axes.push_back(axis);
    }
    moved.operation = ops::Reduce{reduce->kind, axes, true};
    const Value totals = moved.apply({{found->operand(0), op->quantizations[0]}});
    return reshape(restored(totals, ops::reduced_shape(found->shape(), reduced, true)), value.shape());
  }
  if (!op->operation.as<ops::Elementwise>() && !op->operation.as<ops::LeakyRelu>()) return {};
  std::vector<QuantizedValue> others;
  for (size_t position = 0; position < operands.size(); ++position) {
    const Value x = operands[position];
    const bool is_small = std::ranges::count_if(x.shape(), [](ir::Dim size) { return !same(size, 1); }) <= 1;
    // Any other operand would need a transpose of its own.
    if (x.depends_on_data() && !is_small && as_transpose(x) != order) return {};
    const Value ranked = reshape(x, ops::splice(x.shape(), 0, 0, ir::Shape(value.rank() - x.rank(), 1)));
    const ir::Shape shape = ops::sizes_of(ranked, order);
    others.push_back(
        {as_transpose(x) == order ? x.operand(0) : (is_small ? reshape(x, shape) : transpose(ranked, order)),
         op->quantizations[position]});
  }
  return restored(moved.apply(others), value.shape());
}

}  // namespace weft::exporter
